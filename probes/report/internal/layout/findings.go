package layout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/probes/result"
)

// Findings say what did not pass, why, and what to do. Those that say the same are shown once.
type Findings struct {
	groups []*findingGroup
	index  map[Finding]*findingGroup
}

// Finding is a problem, without the places where it was seen.
type Finding struct {
	Outcome  result.Outcome
	Status   string
	Reason   string
	NextStep string
}

type findingGroup struct {
	Finding
	Count    int
	Subjects []*subject
	index    map[string]*subject
}

// A subject, such as a profile, has a finding in one or more places.
type subject struct {
	Name   string
	Places []Value
}

// Add records where a finding was seen. The subject may be empty.
func (f *Findings) Add(finding Finding, name string, place Value) {
	group := f.index[finding]
	if group == nil {
		if f.index == nil {
			f.index = map[Finding]*findingGroup{}
		}
		group = &findingGroup{Finding: finding, index: map[string]*subject{}}
		f.index[finding] = group
		f.groups = append(f.groups, group)
	}
	if group.index[name] == nil {
		group.index[name] = &subject{Name: name}
		group.Subjects = append(group.Subjects, group.index[name])
	}
	group.index[name].Places = append(group.index[name].Places, place)
	group.Count++
}

// worstFirst puts failures first, and what the user deferred last.
func (f Findings) worstFirst() []*findingGroup {
	order := []result.Outcome{result.Fail, result.Blocked, result.Partial, result.Deferred}
	return slices.SortedStableFunc(slices.Values(f.groups), func(a, b *findingGroup) int {
		return slices.Index(order, a.Outcome) - slices.Index(order, b.Outcome)
	})
}

func (f Findings) empty() bool { return len(f.groups) == 0 }

func (f Findings) writeText(t *terminal) {
	for i, group := range f.worstFirst() {
		if i > 0 {
			t.line("")
		}
		t.wrap("  ", fmt.Sprintf("%s (%d)", group.Status, group.Count))
		t.wrap("    Why:   ", group.Reason)
		if group.NextStep != "" {
			t.wrap("    Next:  ", group.NextStep)
		}
		lead := "    Where: "
		for _, where := range group.where() {
			t.wrap(lead, where)
			lead = pad("", len(lead))
		}
	}
}

// where names together the subjects that have the finding in the same places.
func (g *findingGroup) where() []string {
	var lines []string
	names := map[string][]string{}
	for _, subject := range g.Subjects {
		var texts []string
		for _, place := range subject.Places {
			texts = append(texts, place.Text)
		}
		places := strings.Join(texts, ", ")
		if names[places] == nil {
			lines = append(lines, places)
		}
		names[places] = append(names[places], subject.Name)
	}
	for i, places := range lines {
		if subjects := strings.Join(names[places], ", "); subjects != "" {
			lines[i] = subjects + " on " + places
		}
	}
	return lines
}
