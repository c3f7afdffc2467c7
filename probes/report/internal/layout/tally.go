package layout

import (
	"fmt"
	"strings"

	"github.com/warmgate/warmgate/probes/result"
)

// Tally counts by outcome.
type Tally map[result.Outcome]int

// String lists every outcome, even with a count of 0.
func (c Tally) String() string {
	var parts []string
	for _, outcome := range result.Outcomes {
		parts = append(parts, fmt.Sprintf("%d %s", c[outcome], outcome))
	}
	return strings.Join(parts, ", ")
}
