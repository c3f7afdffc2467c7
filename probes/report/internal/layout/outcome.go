package layout

import (
	"strings"

	"github.com/warmgate/warmgate/probes/result"
)

// marks tell the outcomes apart without colour: a word for a terminal's matrix, and a sign for a page.
var marks = map[result.Outcome]struct{ word, sign string }{
	result.Pass:     {"pass", "✓"},
	result.Partial:  {"part", "◐"},
	result.Blocked:  {"block", "⊘"},
	result.Deferred: {"defer", "»"},
	result.Fail:     {"FAIL", "✕"},
}

func verdict(outcome result.Outcome) string {
	if outcome == result.Partial {
		return "COULD NOT TELL"
	}
	return strings.ToUpper(string(outcome))
}
