package report

import (
	"cmp"
	"strings"

	"github.com/warmgate/warmgate/probes/report/internal/layout"
	"github.com/warmgate/warmgate/probes/result"
)

const failOrBlocked = "FAIL_OR_BLOCKED"

// advice says what a status word means in general, for rows that do not explain themselves. The first match wins.
var advice = []struct{ prefix, meaning, step string }{
	{failOrBlocked, "it failed or could not run, and the run did not tell which", "read the case's engine logs, or run the cell again to get a cause"},
	{"FAIL", "it ran and missed a gate", "find the gate in the case's evidence, fix its cause, and run the cell again"},
	{"PARTIAL_SINGLE_PREFILL", "with one prefill, exact routing has no choice to show", "run it with two or more prefills"},
	{"PARTIAL", "not every gate could be shown", "find the gate that could not tell, and supply what it lacked"},
	{"BLOCKED_IMAGE", "the engine's image was missing or did not fit", "make room for the image, pull it, and run the cell again"},
	{"BLOCKED_RULE_OR_ATTESTATION", "a rule or attestation refused it", "check that the router renders and tokenizes this model's prompts as the engine does"},
	{"BLOCKED", "it could not run", "remove what blocked it, and run the cell again"},
	{"DEFERRED", "the user put it off", "run it when you choose to; it is never retried unasked"},
}

// findingOf explains a cell. Where the run recorded no reason or next step, it gives general advice that is marked as
// such.
func findingOf(cell *result.Cell) layout.Finding {
	finding := layout.Finding{Outcome: result.OutcomeOf(cell.Status), Status: cell.Status, Reason: cell.Reason, NextStep: cell.NextStep}
	for _, a := range advice {
		if strings.HasPrefix(strings.ToUpper(cell.Status), a.prefix) {
			finding.Reason = cmp.Or(cell.Reason, "Not recorded. This status means that "+a.meaning+".")
			finding.NextStep = cmp.Or(cell.NextStep, "Usually, "+a.step+".")
			break
		}
	}
	return finding
}
