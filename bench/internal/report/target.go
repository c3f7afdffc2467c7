package report

import (
	"cmp"
	"fmt"
)

// Target bounds the Subject's median. Set MaxRatio or Under.
type Target struct {
	MaxRatio float64 `json:"max_ratio,omitzero"` // to the baseline
	To       string  `json:"to,omitzero"`        // the baseline, if not the usual one
	Under    float64 `json:"under,omitzero"`     // in the measure's unit
}

// Verdict says whether a Target was met.
type Verdict string

// A target is NotMeasured if a proxy that it names was left out of the run.
const (
	Met         Verdict = "met"
	Missed      Verdict = "missed"
	NotMeasured Verdict = "not measured"
)

func (t Target) baseline() string { return cmp.Or(t.To, Baseline) }

func (t Target) judge(subject Row) Verdict {
	met := subject.Median < t.Under
	if t.MaxRatio > 0 {
		if subject.Ratio == 0 {
			return NotMeasured
		}
		met = subject.Ratio <= t.MaxRatio
	}
	if met {
		return Met
	}
	return Missed
}

func (t Target) describe(unit string) string {
	if t.MaxRatio > 0 {
		return fmt.Sprintf("%s within %gx of %s", Subject, t.MaxRatio, t.baseline())
	}
	return fmt.Sprintf("%s under %g %s", Subject, t.Under, unit)
}
