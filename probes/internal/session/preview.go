package session

import (
	"fmt"
	"strings"

	"github.com/warmgate/warmgate/internal/human"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// Preview describes a deployment for --dry-run.
func (s *Session) Preview(d plan.Deployment) []string {
	switch {
	case d.Profile.Deferred != "":
		return []string{"deferred: " + d.Profile.Deferred}
	case s.Setup.Plan == "":
		return []string{fmt.Sprintf("%s, %s workers", d.Topology.Kind(), d.Topology.Shape())}
	}
	lines, err := launch.Preview(d)
	if err != nil {
		return []string{"cannot be launched: " + err.Error()}
	}
	return lines
}

// PrintCases prints the cases and their previews, for a dry run.
func (s *Session) PrintCases(cases []Case) error {
	var text strings.Builder
	for _, c := range cases {
		fmt.Fprintln(&text, c.ID)
		for _, line := range c.Preview {
			fmt.Fprintln(&text, " ", human.Printable(line))
		}
	}
	_, err := fmt.Fprint(s.Setup.DryRun, text.String())
	return err
}
