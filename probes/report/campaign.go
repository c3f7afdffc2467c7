package report

import (
	"github.com/warmgate/warmgate/internal/result"
	"github.com/warmgate/warmgate/probes/report/internal/layout"
)

func describeCampaign(d *layout.Document, c *result.Campaign) {
	d.Title, d.Source, d.Simulated = "Campaign", source(c.Schema, c.Warmgate, c.Written), c.Simulated
	d.Summary = c.Recommendation
	table := layout.Table{Head: []string{"Arm", "Status", c.RankBy, "Reason"}}
	for _, arm := range c.Arms {
		table.Add(layout.Plain(arm.Name, arm.Status, literal(arm.Figures[c.RankBy]), arm.Reason)...)
	}
	d.Add("Arms", table)
}
