package report

import (
	"fmt"

	"github.com/warmgate/warmgate/internal/result"
	"github.com/warmgate/warmgate/probes/report/internal/layout"
)

func describeContext(d *layout.Document, c *result.Context) {
	d.Title, d.Source, d.Simulated = "Context", source(c.Schema, c.Warmgate, c.Written), c.Simulated
	d.Summary = plural(len(c.Rows), "row") + "."
	table := layout.Table{Head: []string{"Model", "Status", "1 user", "All users", "Error"}}
	for _, row := range c.Rows {
		table.Add(layout.Plain(row.Model, row.Status, fmt.Sprint(row.MaxContext), known(row.MaxContextAll), row.Error)...)
	}
	d.Add("Lengths", table)
}
