package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/probes/report/internal/layout"
	"github.com/warmgate/warmgate/probes/result"
)

func describeReadiness(d *layout.Document, r *result.Readiness, id string) {
	d.Title, d.Source, d.Simulated = "Readiness", source(r.Schema, r.Warmgate, r.Written), r.Simulated
	var (
		findings     layout.Findings
		timeline     layout.Timeline
		cards        layout.Cards
		ready, tried int
		generated    int
	)
	table := layout.Table{Head: []string{"Replica", "Ready after", "Generation", "Model"}}
	for i, replica := range r.Replicas {
		name := layout.Value{Text: replicaName(&replica), Card: fmt.Sprint(id, "replica-", i)}
		line := layout.TimelineRow{Name: name.Text, Ready: replica.ReadySeconds}
		if result.Ours(r.Schema) || replica.StartedSeconds != 0 {
			line.Started = &replica.StartedSeconds
		}
		timeline = append(timeline, line)
		generation, finding := generationOf(&replica), replicaFinding(&replica)
		test := layout.Test{Name: name.Text, Outcome: finding.Outcome, Message: finding.Reason, Details: gateLines(replica.Generation)}
		d.Tests = append(d.Tests, test)
		if finding.Outcome != result.Pass {
			findings.Add(finding, "", name)
		}
		after := layout.Value{Text: "never", Outcome: result.Fail}
		if replica.ReadySeconds != nil {
			after = layout.Value{Text: layout.Seconds(*replica.ReadySeconds)}
			ready++
		}
		if len(replica.Generation) > 0 {
			tried++
		}
		if generation.Outcome == result.Pass {
			generated++
		}
		table.Add(name, after, generation, layout.Value{Text: cmp.Or(replica.Model, unknown)})
		cards = append(cards, replicaCard(name, &replica, finding.Outcome))
	}
	for _, gate := range r.Gates {
		outcome := verdictOutcomes[gate.Verdict]
		d.Tests = append(d.Tests, layout.Test{Name: "gate/" + gate.Name, Outcome: outcome, Message: gate.Detail})
		if outcome == result.Fail || outcome == result.Partial {
			findings.Add(layout.Finding{Outcome: outcome, Status: "Gate " + gate.Name, Reason: gate.Detail}, "", layout.Value{Text: "the fleet"})
		}
	}

	working := fmt.Sprint(generated, " generating")
	if tried == 0 {
		working = "generation not tried"
		d.Warnings = append(d.Warnings, "No generation was tried, so ready does not mean working.")
	}
	d.Summary = fmt.Sprintf("%d of %s ready, %s. Distinct GPUs: %s.", ready, plural(len(r.Replicas), "replica"), working, known(r.DistinctGPUs))
	reconcile(d, r, tried > 0)

	d.Add("What did not pass", findings)
	d.Add("Settings that differ", differences(r.Differences))
	d.Add("Gates", gateTable(r.Gates))
	d.AddToPage("Timeline", timeline)
	d.Add("Replicas", table)
	d.Add("Settings read back", settings(r.Replicas))
	d.Add("Limits", layout.List(r.Limits))
	d.AddToPage("Each replica", cards)
}

// reconcile accepts a file's own pass only if nothing in the file failed and some generation was tried.
func reconcile(d *layout.Document, r *result.Readiness, tried bool) {
	failed := slices.ContainsFunc(d.Tests, func(test layout.Test) bool { return test.Outcome == result.Fail })
	fileStatus := cmp.Or(r.Status, string(r.Outcome()))
	d.Source += " Its own verdict: " + fileStatus + "."
	if d.Outcome == result.Pass && failed {
		d.Outcome = result.Fail
		d.Warnings = append(d.Warnings, "The file says that it passed, which its replicas and gates do not bear out.")
	} else if d.Outcome == result.Pass && !tried {
		d.Outcome = result.Partial
	}
	d.Tests = append(d.Tests, layout.Test{Name: "overall", Outcome: d.Outcome, Message: strings.Join(append([]string{fileStatus + ".", d.Summary}, d.Warnings...), " ")})
}
