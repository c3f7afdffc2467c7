// Package result defines the files that probes write, and reads them and their counterparts from other tools.
package result

import (
	"slices"
	"strings"
)

// Outcome is the class of a status word.
type Outcome string

// The outcomes. Only Pass is a pass; all but Pass and Fail mean could-not-tell.
const (
	Pass     Outcome = "pass"
	Partial  Outcome = "partial"
	Blocked  Outcome = "blocked"
	Deferred Outcome = "deferred"
	Fail     Outcome = "fail"
)

// Outcomes lists them in the order that reports use.
var Outcomes = []Outcome{Pass, Partial, Blocked, Deferred, Fail}

// OutcomeOf classes a status by its first word, so FAIL_OR_BLOCKED_* is a failure. It is empty for an unknown word.
func OutcomeOf(status string) Outcome {
	word, _, _ := strings.Cut(status, "_")
	if outcome := Outcome(strings.ToLower(word)); slices.Contains(Outcomes, outcome) {
		return outcome
	}
	return ""
}

// Overall is Fail if any failed, Pass if there are some and all passed, and otherwise Partial.
func Overall(outcomes ...Outcome) Outcome {
	switch {
	case slices.Contains(outcomes, Fail):
		return Fail
	case len(outcomes) == 0 || slices.ContainsFunc(outcomes, func(o Outcome) bool { return o != Pass }):
		return Partial
	default:
		return Pass
	}
}

// Verdict is what one check showed.
type Verdict string

// The verdicts.
const (
	Passed       Verdict = "pass"
	Failed       Verdict = "fail"
	CouldNotTell Verdict = "could-not-tell"
	// Unchecked does not count against a cell: the check does not apply, or this host cannot make it.
	Unchecked Verdict = "unchecked"
)

// Gate is one check, with what was seen.
type Gate struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
}
