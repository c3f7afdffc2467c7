package report

import (
	"fmt"
	"strings"

	"github.com/warmgate/warmgate/internal/result"
	"github.com/warmgate/warmgate/probes/report/internal/layout"
)

func describeLoad(d *layout.Document, l *result.Load) {
	d.Title, d.Source, d.Simulated = "Load", source(l.Schema, l.Warmgate, l.Written), l.Simulated
	d.Summary = l.Status + ". " + l.Reason
	table := layout.Table{Head: []string{"Pace", "Offered", "Succeeded", "Broke"}}
	for _, step := range l.Steps {
		table.Add(layout.Plain(literal(step.Pace), fmt.Sprint(step.Offered), fmt.Sprint(step.Succeeded), strings.Join(step.Broke, ", "))...)
	}
	d.Add("Steps", table)
}
