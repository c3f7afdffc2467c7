package report

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"
	"time"

	"github.com/warmgate/warmgate/probes/report/internal/layout"
	"github.com/warmgate/warmgate/probes/result"
)

const unknown = "unknown"

func known[T any](value *T) string {
	if value == nil {
		return unknown
	}
	return fmt.Sprint(*value)
}

func yesNo(value *bool) string {
	switch {
	case value == nil:
		return unknown
	case *value:
		return "yes"
	default:
		return "no"
	}
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return unknown
	}
	return t.UTC().Format(time.DateTime) + " UTC"
}

// literal shows a setting as JSON, so that "8" and 8 differ.
func literal(value any) string {
	text, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return fmt.Sprint(value)
	}
	return string(text)
}

func source(schema, version string, written time.Time) string {
	if !result.Ours(schema) {
		return "Written by another tool."
	}
	by := strings.TrimSpace("Written by Warmgate " + version)
	if written.IsZero() {
		return by + "."
	}
	return by + " at " + timestamp(written) + "."
}

// verdictOutcomes has no entry for an unchecked gate, which counts neither as a pass nor as a failure.
var verdictOutcomes = map[result.Verdict]result.Outcome{
	result.Passed:       result.Pass,
	result.Failed:       result.Fail,
	result.CouldNotTell: result.Partial,
}

func gateTable(gates []result.Gate) layout.Table {
	table := layout.Table{Head: []string{"Gate", "Verdict", "Seen"}}
	for _, gate := range gates {
		verdict := layout.Value{Text: string(gate.Verdict), Outcome: verdictOutcomes[gate.Verdict]}
		table.Add(layout.Value{Text: gate.Name}, verdict, layout.Value{Text: gate.Detail})
	}
	return table
}

func gateLines(gates []result.Gate) (lines []string) {
	for _, gate := range gates {
		lines = append(lines, fmt.Sprintf("%s: %s: %s", gate.Name, gate.Verdict, gate.Detail))
	}
	return lines
}
