package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/probes/report/internal/layout"
	"github.com/warmgate/warmgate/probes/result"
)

func replicaName(r *result.Replica) string {
	return join("/", r.Case, cmp.Or(r.Name, fmt.Sprint("replica ", r.Replica)))
}

func generationOf(r *result.Replica) layout.Value {
	if len(r.Generation) == 0 {
		return layout.Value{Text: "not tried"}
	}
	var outcomes []result.Outcome
	for _, gate := range r.Generation {
		outcomes = append(outcomes, verdictOutcomes[gate.Verdict])
	}
	outcome := result.Overall(outcomes...)
	return layout.Value{Text: string(outcome), Outcome: outcome}
}

func replicaFinding(r *result.Replica) layout.Finding {
	missed := slices.DeleteFunc(slices.Clone(r.Generation), func(gate result.Gate) bool { return gate.Verdict == result.Passed })
	reason := cmp.Or(strings.Join(gateLines(missed), "; "), r.Error)
	switch outcome := generationOf(r).Outcome; {
	case r.ReadySeconds == nil:
		return layout.Finding{
			Outcome: result.Fail, Status: "Never ready", Reason: cmp.Or(r.Error, "Not recorded."),
			NextStep: "Check the replica's address, and read its engine's log.",
		}
	case len(missed) > 0:
		return layout.Finding{
			Outcome: outcome, Status: "Ready, but not shown to generate", Reason: reason,
			NextStep: "Send the replica a request yourself, and read its engine's log.",
		}
	case r.Error != "":
		return layout.Finding{Outcome: result.Partial, Status: "Ready, with an error", Reason: reason, NextStep: "Read the engine's log."}
	case outcome != result.Pass:
		return layout.Finding{
			Outcome: result.Partial, Status: "Ready, but not shown to generate", Reason: "No generation was tried.",
			NextStep: "Run warmgate probe ready on these replicas.",
		}
	default:
		return layout.Finding{Outcome: result.Pass, Reason: "Ready and generating."}
	}
}

func replicaCard(name layout.Value, r *result.Replica, outcome result.Outcome) layout.Card {
	card := layout.Card{ID: name.Card, Title: name.Text, Status: layout.Value{Text: string(outcome), Outcome: outcome}}
	var facts, config layout.Facts
	facts.Add("Error", r.Error)
	facts.Add("URL", r.URL)
	facts.Add("Role", r.Role)
	facts.Add("Engine", cmp.Or(r.Engine, unknown))
	facts.Add("Model", cmp.Or(r.Model, unknown))
	facts.Add("Revision", cmp.Or(r.Revision, unknown))
	facts.Add("GPUs", cmp.Or(strings.Join(r.GPUs, ", "), unknown))
	for _, setting := range slices.Sorted(maps.Keys(r.Config)) {
		config.Add(setting, literal(r.Config[setting]))
	}
	card.Body.Add("", facts)
	card.Body.Add("Generation", gateTable(r.Generation))
	card.Body.Add("Settings", config)
	return card
}
