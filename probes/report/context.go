package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warmgate/warmgate/probes/report/internal/layout"
	"github.com/warmgate/warmgate/probes/result"
)

func describeContext(d *layout.Document, c *result.Context, id string) {
	d.Title, d.Source, d.Simulated = "Context", source(c.Schema, c.Warmgate, c.Written), c.Simulated
	var (
		findings layout.Findings
		cards    layout.Cards
		tally    = layout.Tally{}
		flagged  int
		rows     []contextRow
	)
	for i := range c.Rows {
		row := contextRow{&c.Rows[i], result.Ours(c.Schema), fmt.Sprint(id, "row-", i)}
		d.Simulated = d.Simulated || row.Subject != nil && row.Subject.Simulated
		rows = append(rows, row)
		tally[row.Outcome()]++
		if row.Outcome() != result.Pass {
			findings.Add(row.finding(), row.Model, layout.Value{Text: row.configuration(), Card: row.card})
		}
		if row.shortfall() > 0 {
			flagged++
		}
		d.Tests = append(d.Tests, row.test())
		cards = append(cards, row.details())
	}
	models := layout.GroupBy(rows, func(r contextRow) string { return r.Model })
	d.Summary = fmt.Sprintf("%s of %s: %s.", plural(len(c.Rows), "row"), plural(len(models), "model"), tally)
	var flag layout.Note
	if flagged > 0 {
		d.Summary += fmt.Sprintf(" %d flagged SHORT.", flagged)
		flag = "SHORT: the length is below both the model's limit and the KV capacity, by so many tokens, so a longer one may fit."
	}
	if len(c.Rows) == 0 {
		incomplete(d, "The file has no rows, so it shows nothing.")
	} else if !result.Ours(c.Schema) {
		d.Warnings = append(d.Warnings, "These lengths are another tool's claims. Warmgate did not verify them, and the file has none for several users at once.")
	}

	var tables, charts []layout.Block
	for _, model := range models {
		tables = append(tables, lengthTable(model))
		charts = append(charts, lengthChart(model))
	}
	d.AddToPage("Context by configuration", append([]layout.Block{flag}, charts...)...)
	d.Add("Lengths, in tokens", append(tables, flag)...)
	d.Add("What did not pass", findings)
	d.Add("Limits", layout.List(c.Limits))
	d.AddToPage("Attempts", attemptTable(c.Attempts))
	d.AddToPage("Rows", cards)
}

// lengthTable shows the rows of one model.
func lengthTable(rows []contextRow) layout.Table {
	table := layout.Table{Caption: cmp.Or(rows[0].Model, unknown), Head: []string{"Configuration", "Model limit", "Configured", "KV capacity", "Claimed"}}
	if rows[0].verified {
		table.Head = append(table.Head[:4], "1 user", "All users")
	}
	table.Numbers = layout.Columns{From: 1, To: len(table.Head)}
	table.Head = append(table.Head, "Status")
	for _, r := range rows {
		values := layout.Plain(r.configuration(), tokens(r.ModelLimit), tokens(r.ConfiguredLen), tokens(r.RealCapacity), tokens(r.MaxContext))
		values[0].Card = r.card
		if r.verified {
			values = append(values, layout.Value{Text: knownNumber(r.MaxContextAll)})
		}
		status := layout.Value{Text: r.Status, Outcome: r.Outcome()}
		if r.shortfall() > 0 {
			status = layout.Value{Text: r.Status + ", " + r.flag(), Outcome: result.Partial}
		}
		table.Add(append(values, status)...)
	}
	return table
}

// lengthChart draws the rows of one model.
func lengthChart(rows []contextRow) layout.Bars {
	chart := layout.Bars{Title: cmp.Or(rows[0].Model, unknown), Unit: "tokens", Outer: "claimed for 1 user, not verified", Unverified: true}
	if rows[0].verified {
		chart.Outer, chart.Inner, chart.Unverified = "verified for 1 user", "verified for all users at once, each", false
	}
	if slices.ContainsFunc(rows, func(r contextRow) bool { return r.ModelLimit > 0 }) {
		chart.Limit = "the model's limit"
	}
	for _, r := range rows {
		bar := layout.Bar{Name: r.configuration(), Outer: float64(r.MaxContext), Limit: float64(r.ModelLimit)}
		bar.Caption.Text = tokens(r.MaxContext)
		if r.verified {
			bar.Caption.Text += "; all " + knownNumber(r.MaxContextAll)
		}
		if r.MaxContextAll != nil && r.verified {
			bar.Inner = float64(*r.MaxContextAll)
		}
		switch outcome := r.Outcome(); {
		case outcome != result.Pass && r.MaxContext == 0:
			bar.Caption = layout.Value{Text: join(": ", r.Status, r.Cause), Outcome: outcome, Card: r.card}
		case outcome != result.Pass:
			bar.Caption = layout.Value{Text: r.Status + ": " + bar.Caption.Text, Outcome: outcome, Card: r.card}
		case r.shortfall() > 0:
			bar.Caption = layout.Value{Text: bar.Caption.Text + "; " + r.flag(), Outcome: result.Partial, Card: r.card}
		}
		chart.Bars = append(chart.Bars, bar)
	}
	return chart
}

func tokens(n int) string { return knownNumber(nonZero(n)) }
