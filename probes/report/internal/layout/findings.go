package layout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/probes/result"
)

// Findings say what did not pass, why, and what to do. Those that say the same are shown once.
type Findings []occurrence

// Finding is a problem, without the places where it was seen.
type Finding struct {
	Outcome  result.Outcome
	Status   string
	Reason   string
	NextStep string
}

// An occurrence is a finding in one place of one subject, such as a profile.
type occurrence struct {
	Finding
	Subject string
	Place   Value
}

// A findingGroup has all the occurrences of one finding, by subject.
type findingGroup struct {
	Finding
	Count    int
	Subjects [][]occurrence
}

// Add records where a finding was seen. The subject may be empty.
func (f *Findings) Add(finding Finding, subject string, place Value) {
	*f = append(*f, occurrence{finding, subject, place})
}

// worstFirst puts failures first, and what the user deferred last.
func (f Findings) worstFirst() (groups []findingGroup) {
	for _, same := range GroupBy(f, func(o occurrence) Finding { return o.Finding }) {
		subjects := GroupBy(same, func(o occurrence) string { return o.Subject })
		groups = append(groups, findingGroup{same[0].Finding, len(same), subjects})
	}
	order := []result.Outcome{result.Fail, result.Blocked, result.Partial, result.Deferred}
	slices.SortStableFunc(groups, func(a, b findingGroup) int {
		return slices.Index(order, a.Outcome) - slices.Index(order, b.Outcome)
	})
	return groups
}

func (f Findings) empty() bool { return len(f) == 0 }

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
func (g findingGroup) where() (lines []string) {
	for _, subjects := range GroupBy(g.Subjects, placesText) {
		var names []string
		for _, occurrences := range subjects {
			names = append(names, occurrences[0].Subject)
		}
		line := placesText(subjects[0])
		if joined := strings.Join(names, ", "); joined != "" {
			line = joined + " on " + line
		}
		lines = append(lines, line)
	}
	return lines
}

func placesText(occurrences []occurrence) string {
	var texts []string
	for _, o := range occurrences {
		texts = append(texts, o.Place.Text)
	}
	return strings.Join(texts, ", ")
}
