package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/warmgate/warmgate/probes/report/internal/layout"
	"github.com/warmgate/warmgate/probes/result"
)

func describeForeignCampaign(d *layout.Document, c *result.Campaign) {
	arms := layout.Table{Head: []string{"Under", "Arm", "Status", "Settings"}}
	rejected := 0
	for _, a := range c.Foreign.Arms {
		row := layout.Plain(a.Under, a.Name, cmp.Or(a.Status, "not recorded"), notedText(a.Values))
		test := layout.Test{Name: "arm/" + join("/", a.Under, a.Name), Outcome: result.Partial, Message: "status: " + row[2].Text}
		if a.Status == result.ArmRejected {
			row[2].Outcome, test.Outcome = result.Fail, result.Fail
			rejected++
		}
		arms.Add(row...)
		d.Tests = append(d.Tests, test)
	}
	d.Summary = fmt.Sprintf("%s records %s, %d rejected.", c.ID, plural(len(arms.Rows), "arm"), rejected)
	if c.Schema != "" {
		d.Source += " Its schema: " + c.Schema + "."
	}
	incomplete(d, "Warmgate reads no measurements from this file and verified none of it, so nothing is ranked. Names and values are the file's own.")
	checkLiveService(d, c.Live)

	d.Add("Arms", arms)
	for _, group := range c.Foreign.Groups {
		var facts layout.Facts
		for _, value := range group.Values {
			facts.Add(value.Name, value.Text)
		}
		d.Add(cmp.Or(group.Name, "Other values"), facts)
	}
	d.Add("Telemetry", telemetryFacts(c.Telemetry))
}

func notedText(values []result.NamedValue) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = value.Name + "=" + value.Text
	}
	return strings.Join(texts, ", ")
}
