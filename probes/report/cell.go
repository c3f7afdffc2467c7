package report

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/warmgate/warmgate/probes/report/internal/layout"
	"github.com/warmgate/warmgate/probes/result"
)

// attemptsOnCard bounds the attempts on a cell's card, since cells that share a case all repeat them. The page lists
// every attempt once.
const attemptsOnCard = 10

func cellCard(id string, cell *result.Cell, q *result.Qualification, attempts map[string][]result.Attempt) layout.Card {
	outcome := result.OutcomeOf(cell.Status)
	card := layout.Card{ID: id, Title: cell.Label(), Status: layout.Value{Text: string(outcome), Outcome: outcome}}
	if cell.Simulated {
		card.Title += " (simulated)"
	}
	verdict := layout.Facts{{Name: "Status", Text: cell.Status}}
	if outcome == result.Pass {
		verdict.Add("Note", cell.Reason)
	} else {
		finding := findingOf(cell)
		verdict.Add("Why", finding.Reason)
		verdict.Add("Next", finding.NextStep)
	}
	verdict.Add("Cause", cell.Cause)
	verdict.Add("The run had said", cell.RunStatus)
	if result.Ours(q.Schema) && cell.Case != "" {
		verdict.Add("Evidence", "evidence/qualify/"+cell.Case)
	} else {
		verdict.Add("Evidence", cmp.Or(cell.Case, "none named"))
	}
	card.Body.Add("", verdict)
	if len(cell.Gates) == 0 {
		card.Body.Add("Gates", layout.List{"None recorded."})
	}
	card.Body.Add("Gates", gateTable(cell.Gates))
	card.Body.Add("Record", cellFacts(cell, q))
	card.Body.Add("GPUs", gpuTable(cell.GPUs))
	card.Body.Add("Readiness", timelineOf(cell.Timeline))
	tries := attempts[firstAttempt(cell.Case)]
	card.Body.Add("Latest attempts", attemptTable(tries[max(0, len(tries)-attemptsOnCard):]))
	return card
}

func cellFacts(cell *result.Cell, q *result.Qualification) (facts layout.Facts) {
	facts.Add("Model", cmp.Or(cell.Model, unknown))
	facts.Add("Revision", cmp.Or(cell.Revision, unknown))
	facts.Add("Engine version", cmp.Or(cell.EngineVersion, q.EngineVersions[cell.Engine], unknown))
	facts.Add("Hardware", cmp.Or(strings.Join(cell.Hardware, ", "), unknown))
	facts.Add("Topology qualified", cell.TopologyQualified)
	facts.Add("Native control", known(cell.NativeStatus))
	facts.Add("Main phase offered", known(cell.MainPhaseOffered))
	facts.Add("Main phase normal", known(cell.MainPhaseNormal))
	if cell.Topology == "pd" {
		facts.Add("Main phase transfers", known(cell.MainPhaseTransfers))
	}
	facts.Add("GPU memory returned", yesNo(cell.GPUReturned))
	facts.Add("Independent review", yesNo(&cell.IndependentReview))
	facts.Add("Earlier catalog state", cell.HistoricalCatalogState)
	if cell.ObservedAccessHTTPStatus != 0 {
		facts.Add("Observed HTTP status", fmt.Sprint(cell.ObservedAccessHTTPStatus))
	}
	facts.Add("Access issue reported by", cell.AccessIssueReportedBy)
	if cell.AutomaticRetryAuthorized != nil {
		facts.Add("Automatic retry allowed", yesNo(cell.AutomaticRetryAuthorized))
	}
	return facts
}

func gpuTable(gpus []result.GPUReturn) layout.Table {
	mebibytes := func(bytes *uint64) string {
		if bytes == nil {
			return unknown
		}
		return fmt.Sprintf("%d MiB", *bytes>>20)
	}
	table := layout.Table{Head: []string{"GPU", "Free before", "Free after", "UUID"}}
	for _, gpu := range gpus {
		table.Add(layout.Plain(cmp.Or(gpu.Name, unknown), mebibytes(gpu.FreeBefore), mebibytes(gpu.FreeAfter), cmp.Or(gpu.UUID, unknown))...)
	}
	return table
}

func timelineOf(all []result.WorkerStartup) (timeline layout.Timeline) {
	for _, startup := range all {
		line := layout.TimelineRow{Name: startup.Worker, Started: &startup.Started}
		if startup.Ready > 0 {
			line.Ready = &startup.Ready
		}
		timeline = append(timeline, line)
	}
	return timeline
}

var retrySuffix = regexp.MustCompile(`-r\d+$`)

func firstAttempt(name string) string { return retrySuffix.ReplaceAllString(name, "") }

func attemptsByCase(attempts []result.Attempt) map[string][]result.Attempt {
	byCase := map[string][]result.Attempt{}
	for _, attempt := range attempts {
		name := firstAttempt(attempt.Case)
		byCase[name] = append(byCase[name], attempt)
	}
	return byCase
}

func attemptTable(attempts []result.Attempt) layout.Table {
	table := layout.Table{Head: []string{"Attempt", "Outcome", "Started", "Took"}}
	for _, attempt := range attempts {
		took := unknown
		if !attempt.Started.IsZero() && !attempt.Ended.IsZero() {
			took = layout.Seconds(attempt.Ended.Sub(attempt.Started).Seconds())
		}
		row := layout.Plain(attempt.Case, cmp.Or(string(attempt.Outcome), "interrupted"), timestamp(attempt.Started), took)
		row[1].Outcome = attempt.Outcome
		table.Add(row...)
	}
	return table
}
