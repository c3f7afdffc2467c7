package report

import (
	"cmp"
	"fmt"
	"slices"
)

// Target bounds one row's figure. Set MaxRatio or MinRatio.
type Target struct {
	Of       string  `json:"of,omitzero"`        // the row, if not the Subject
	MaxRatio float64 `json:"max_ratio,omitzero"` // to the baseline
	MinRatio float64 `json:"min_ratio,omitzero"`
	To       string  `json:"to,omitzero"` // the baseline, if not the usual one
}

// Verdict says whether a Target was met.
type Verdict string

// A target is a Tie if its bound lies within the ratio's interval, and NotMeasured if a row that it names has no samples.
const (
	Met         Verdict = "met"
	Missed      Verdict = "missed"
	Tie         Verdict = "tie"
	NotMeasured Verdict = "not measured"
)

// A Judgement is a Target with its measured ratio and verdict.
type Judgement struct {
	Target
	Ratio   Interval `json:"ratio,omitzero"` // of the two samples within each round
	Verdict Verdict  `json:"verdict"`
}

func (t Target) subject() string  { return cmp.Or(t.Of, Subject) }
func (t Target) baseline() string { return cmp.Or(t.To, Baseline) }

func (t Target) judge(samples map[string][]Sample) Judgement {
	j := Judgement{Target: t, Verdict: NotMeasured}
	subject, baseline := samples[t.subject()], samples[t.baseline()]
	if len(subject) == 0 || len(baseline) != len(subject) || slices.ContainsFunc(baseline, func(s Sample) bool { return s.Value <= 0 }) {
		return j
	}
	// A noisy period affects both samples of a round, and so mostly leaves their ratio alone.
	ratios := make([]float64, len(subject))
	for round := range ratios {
		ratios[round] = subject[round].Value / baseline[round].Value
	}
	j.Ratio = intervalOf(ratios)
	if t.MinRatio > 0 {
		j.Verdict = verdict(j.Ratio.Low >= t.MinRatio, j.Ratio.High < t.MinRatio)
	} else {
		j.Verdict = verdict(j.Ratio.High <= t.MaxRatio, j.Ratio.Low > t.MaxRatio)
	}
	return j
}

func verdict(met, missed bool) Verdict {
	switch {
	case met:
		return Met
	case missed:
		return Missed
	}
	return Tie
}

func (t Target) describe() string {
	if t.MinRatio > 0 {
		return fmt.Sprintf("%s at least %gx %s", t.subject(), t.MinRatio, t.baseline())
	}
	return fmt.Sprintf("%s at most %gx %s", t.subject(), t.MaxRatio, t.baseline())
}

func (j Judgement) outcome() string {
	switch r := j.Ratio; {
	case r == Interval{}:
		return string(j.Verdict)
	case r.Confidence == 0:
		return fmt.Sprintf("%s at %.2fx, in one round", j.Verdict, r.Median)
	default:
		return fmt.Sprintf("%s at %.2fx (%.2f-%.2f, %.0f%% confidence)", j.Verdict, r.Median, r.Low, r.High, 100*r.Confidence)
	}
}
