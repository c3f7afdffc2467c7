package report

import (
	"cmp"
	"fmt"

	"github.com/warmgate/warmgate/probes/report/internal/layout"
	"github.com/warmgate/warmgate/probes/result"
)

type contextRow struct {
	*result.ContextRow
	verified bool // Warmgate measured the row itself
	card     string
}

func (r contextRow) configuration() string {
	var tp, util, seqs string
	if r.TensorParallel > 0 {
		tp = fmt.Sprint("tp=", r.TensorParallel)
	}
	if r.Utilization != "" {
		util = "util=" + r.Utilization
	}
	if r.MaxSeqs > 0 {
		seqs = fmt.Sprint("seqs=", r.MaxSeqs)
	}
	return cmp.Or(join(" ", cmp.Or(r.Replica, r.Engine), tp, util, seqs), unknown)
}

// shortfall is how far a length is below both the model's limit and the capacity.
// A search that reached the model's limit may end a block before it, and is not short.
func (r contextRow) shortfall() int {
	if r.Outcome() != result.Pass || r.MaxContext == 0 || r.LimitedBy == "model_limit" {
		return 0
	}
	return max(0, min(r.ModelLimit, r.RealCapacity)-r.MaxContext)
}

func (r contextRow) flag() string {
	if r.shortfall() == 0 {
		return ""
	}
	return "SHORT by " + number(r.shortfall())
}

// failure returns the row's error. It is empty on a success, where another tool may have left the error of an earlier
// try.
func (r contextRow) failure() string {
	if r.Outcome() == result.Pass {
		return ""
	}
	return r.Error
}

func (r contextRow) finding() layout.Finding {
	finding := layout.Finding{Outcome: r.Outcome(), Status: cmp.Or(r.Cause, r.Status), Reason: cmp.Or(r.Error, "Not recorded."), NextStep: r.NextStep}
	if !r.verified {
		finding.NextStep = cmp.Or(r.NextStep, "Run warmgate probe context on these configurations, to get a cause.")
	}
	return finding
}

func (r contextRow) test() layout.Test {
	test := layout.Test{Name: r.Model + "/" + r.configuration(), Outcome: r.Outcome()}
	switch {
	case test.Outcome != result.Pass:
		finding := r.finding()
		test.Message = finding.Status + ": " + finding.Reason
		if finding.NextStep != "" {
			test.Details = []string{"Next: " + finding.NextStep}
		}
	case r.verified:
		test.Message = join("; ", tokens(r.MaxContext)+" tokens for 1 user", knownNumber(r.MaxContextAll)+" for all", r.flag())
	default:
		test.Message = join("; ", tokens(r.MaxContext)+" tokens claimed, not verified", r.flag())
	}
	return test
}

func (r contextRow) details() layout.Card {
	card := layout.Card{ID: r.card, Title: r.Model + ": " + r.configuration(), Status: layout.Value{Text: r.Status, Outcome: r.Outcome()}}
	var facts layout.Facts
	facts.Add("Result", r.test().Message)
	facts.Add("Next", r.NextStep)
	facts.Add("Limited by", r.LimitedBy)
	if r.Outcome() == result.Pass {
		facts.Add("Left by an earlier try", r.Error)
	}
	if r.Case != "" {
		facts.Add("Evidence", "evidence/context/"+r.Case)
	}
	if r.Subject != nil {
		facts = append(facts, subjectFacts(r.Subject)...)
	}
	launches := layout.Table{Head: []string{"Util", "Length asked", "Verified", "What stopped it"}, Numbers: layout.Columns{To: 3}}
	for _, launch := range r.Launches {
		asked, verified := "the engine's own", "none"
		if launch.Length > 0 {
			asked = number(launch.Length)
		}
		if launch.Verified > 0 {
			verified = number(launch.Verified)
		}
		launches.Add(layout.Plain(knownNumber(nonZero(launch.Utilization)), asked, verified, join(": ", launch.Cause, launch.Detail))...)
	}
	card.Body.Add("", facts)
	card.Body.Add("Launches", launches)
	return card
}
