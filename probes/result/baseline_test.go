package result

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// matrix makes one cell for each "SHAPE:STATUS", all in the same place.
func matrix(cells ...string) *Qualification {
	q := new(Qualification)
	for _, cell := range cells {
		if shape, status, _ := strings.Cut(cell, ":"); status != "" {
			q.Rows = append(q.Rows, Cell{ProfileID: "p", Engine: "e", Topology: "pd", Routing: "rr", Shape: shape, Status: status})
		}
	}
	return q
}

func TestWhatIsARegression(t *testing.T) {
	regressions := []string{
		"PASS>PARTIAL", "PASS>BLOCKED", "PASS>DEFERRED", "PASS>FAIL", "PASS>",
		"PARTIAL>BLOCKED", "PARTIAL>FAIL", "BLOCKED>FAIL", "DEFERRED>FAIL",
	}
	statuses := []string{"PASS", "PARTIAL", "BLOCKED", "DEFERRED", "FAIL", ""}
	for _, before := range statuses {
		for _, after := range statuses {
			want := []Change{}
			if before != after {
				want = append(want, Change{"p/e/pd/rr", before, after, slices.Contains(regressions, before+">"+after)})
			}
			got := Compare(matrix(":"+before), matrix(":"+after))
			equal(t, before+">"+after, fmt.Sprint(got, got == nil), fmt.Sprint(want, false))
		}
	}
}

func TestShapesMatchOnlyWhereBothHaveOne(t *testing.T) {
	for _, c := range []struct {
		before, after *Qualification
		want          string
	}{
		{matrix(":PASS"), matrix("2P1D:PASS", "1P1D:PARTIAL"), "[{p/e/pd-1P1D/rr PASS PARTIAL true}]"},
		{matrix("2P1D:PASS_A"), matrix(":PASS_B"), "[{p/e/pd/rr PASS_A PASS_B false}]"},
		{matrix("2P1D:PASS"), matrix("3P1D:PASS"), "[{p/e/pd-3P1D/rr  PASS false} {p/e/pd-2P1D/rr PASS  true}]"},
		{matrix("2P1D:PASS", "1P1D:FAIL"), matrix("1P1D:FAIL", "2P1D:PASS"), "[]"},
	} {
		equal(t, "changes", fmt.Sprint(Compare(c.before, c.after)), c.want)
	}
}

func TestRecountDropsStaleCounts(t *testing.T) {
	q := matrix(":PASS", ":FAIL", ":FAIL")
	q.Counts = map[string]int{"BLOCKED": 9}
	q.Recount()
	equal(t, "counts", fmt.Sprint(q.Counts), "map[FAIL:2 PASS:1]")
}
