package report

import (
	"encoding/csv"
	"strconv"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/result"
)

// parseCSV also checks that no cell could start a formula, whichever separator a spreadsheet expects.
func parseCSV(t *testing.T, r result.Result) (rows []map[string]string) {
	t.Helper()
	lines, err := csv.NewReader(strings.NewReader(render(t, CSV, r))).ReadAll()
	kit.Must(t, err)
	if _, measuresNothing := r.(*result.Cleanup); !measuresNothing {
		kit.Equal(t, "first column", lines[0][0], "simulated")
	}
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, text := range line {
			row[lines[0][i]] = text
			if _, err := strconv.ParseFloat(text, 64); err == nil {
				continue
			}
			for part := range strings.SplitSeq(text, ";") {
				if strings.IndexAny(strings.TrimLeft(part, " "), "=+-@\t\r") == 0 {
					t.Errorf("%s could be a formula: %q", lines[0][i], text)
				}
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func TestTextCannotBecomeAFormula(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "  =1": "'  =1", "\u00a0=1": "'\u00a0=1", "＝1": "'＝1",
		"\t=1": `\t=1`, " \r=1": ` \r=1`, "a\n=1": `a\n=1`, "a;=1": "a;'=1", `a-b,"=c"`: `a-b,"=c"`,
	} {
		rows := parseCSV(t, &result.Context{Rows: []result.ContextRow{{Model: text}}})
		kit.Equal(t, text, rows[0]["model"], want)
	}
}

func TestCSVKeepsNumbersAndLeavesUnknownEmpty(t *testing.T) {
	arms := parseCSV(t, fixture[*result.Campaign](t))
	kit.Equal(t, "a negative number", arms[2]["difference"], "-0.48")
	kit.Equal(t, "gate", arms[3]["failed_gates"], "strict_json")
	kit.Equal(t, "a blocked arm's figures", arms[4]["rank"]+arms[4]["gpus"]+arms[4]["goodput"]+arms[4]["difference"], "")

	load := fixture[*result.Load](t)
	load.Subject.Simulated = true
	steps := parseCSV(t, load)
	kit.Equal(t, "cached: none, and unknown", steps[0]["cached_tokens"]+"|"+steps[4]["cached_tokens"], "0|")
	kit.Equal(t, "ttft", steps[0]["ttft_p99_ms"], "228")
	kit.Equal(t, "simulated", steps[0]["simulated"], "true")

	kit.Equal(t, "cells", len(parseCSV(t, fixture[*result.Qualification](t))), len(fixture[*result.Qualification](t).Rows))
	kit.Equal(t, "rows of an empty result", len(parseCSV(t, &result.Readiness{})), 0)
}
