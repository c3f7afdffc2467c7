package report

import (
	"cmp"
	"strings"

	"github.com/warmgate/warmgate/probes/report/internal/layout"
	"github.com/warmgate/warmgate/probes/result"
)

// checkLiveService fails a document, whatever its own status, if the live service was stopped and is not known to be
// restored.
func checkLiveService(d *layout.Document, live result.LiveBoundary) {
	test := layout.Test{Name: "live service restored", Outcome: result.Pass, Message: live.Detail}
	switch {
	case live.Restored == nil && !live.MutationPerformed:
		return
	case live.Restored == nil:
		d.Alarm = "THE LIVE SERVICE WAS STOPPED, AND IS NOT KNOWN TO BE RESTORED."
	case !*live.Restored:
		d.Alarm = "THE LIVE SERVICE WAS NOT RESTORED."
	}
	if d.Alarm != "" {
		d.Alarm = join(" ", d.Alarm, "It may be down now.", sentence(live.Detail))
		d.Outcome, test.Outcome, test.Message = result.Fail, result.Fail, d.Alarm
	}
	d.Tests = append(d.Tests, test)
}

func liveFacts(live result.LiveBoundary) (facts layout.Facts) {
	facts.Add("Stopped", yesNo(&live.MutationPerformed))
	if live.MutationPerformed || live.Restored != nil {
		facts.Add("Restored", yesNo(live.Restored))
	}
	facts.Add("Promotion authorized", yesNo(&live.PromotionAuthorized))
	facts.Add("Detail", live.Detail)
	facts.Add("Evidence", live.Evidence)
	return facts
}

func telemetryFacts(t result.TelemetryBoundary) (facts layout.Facts) {
	facts.Add("Kept", cmp.Or(strings.Join(t.Retained, "; "), "none listed"))
	facts.Add("Not kept, or not always", cmp.Or(strings.Join(t.NotRetained, "; "), "none listed"))
	return facts
}
