package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/probes/report/internal/layout"
	"github.com/warmgate/warmgate/probes/result"
)

// replicasByValue lists the replicas that have each value of a setting.
type replicasByValue map[string][]string

// String puts the rarest value first and names its replicas, since they are the ones to look at.
func (h replicasByValue) String() string {
	values := slices.SortedFunc(maps.Keys(h), func(a, b string) int { return cmp.Or(len(h[a])-len(h[b]), strings.Compare(a, b)) })
	for i, value := range values {
		if names := h[value]; len(names) > 4 {
			values[i] += " on " + plural(len(names), "replica")
		} else {
			values[i] += " on " + strings.Join(names, ", ")
		}
	}
	return strings.Join(values, "; ")
}

func differences(all []result.Difference) layout.Table {
	table := layout.Table{Head: []string{"Setting", "Planned", "Found"}}
	for _, difference := range all {
		found, planned := replicasByValue{}, "not planned"
		for _, name := range slices.Sorted(maps.Keys(difference.Values)) {
			value := literal(difference.Values[name])
			found[value] = append(found[value], name)
		}
		if difference.Planned != nil {
			planned = literal(difference.Planned)
		}
		table.Add(layout.Plain(join("/", difference.Case, difference.Setting), planned, found.String())...)
	}
	return table
}

// settings sums up what the replicas said, so differences show even in a file that lists none.
func settings(replicas []result.Replica) (facts layout.Facts) {
	all := map[string]replicasByValue{}
	note := func(r *result.Replica, setting, value string) {
		if all[setting] == nil {
			all[setting] = replicasByValue{}
		}
		all[setting][value] = append(all[setting][value], replicaName(r))
	}
	for _, r := range replicas {
		note(&r, "revision", cmp.Or(r.Revision, unknown))
		for setting, value := range r.Config {
			if setting != "revision" {
				note(&r, setting, literal(value))
			}
		}
	}
	for _, setting := range slices.Sorted(maps.Keys(all)) {
		text := all[setting].String()
		for value, names := range all[setting] {
			if len(names) == len(replicas) {
				text = fmt.Sprint(value, " on all")
			}
		}
		facts.Add(setting, text)
	}
	return facts
}
