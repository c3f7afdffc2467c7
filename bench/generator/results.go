package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/warmgate/warmgate/bench/internal/report"
)

// A figure is a row of the table. Its median must stay under the target, if it has one.
type figure struct {
	name, unit string
	under      float64
}

type series struct {
	figure
	samples []report.Sample
}

// results keeps figures in the order in which they were first recorded.
type results []series

func (r *results) record(f figure, value float64) {
	fmt.Fprintf(os.Stderr, "  %s: %.4g %s\n", f.name, value, f.unit)
	i := slices.IndexFunc(*r, func(s series) bool { return s.figure == f })
	if i < 0 {
		i, *r = len(*r), append(*r, series{figure: f})
	}
	(*r)[i].samples = append((*r)[i].samples, report.Sample{Value: value})
}

func (r *results) table() (table string, met bool) {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "figure\tmedian\tmin\tmax\tunit\ttarget")
	met = true
	for _, s := range *r {
		judged := report.Compare(report.Measure{Targets: []report.Target{{Under: s.under}}},
			[]string{report.Subject}, map[string][]report.Sample{report.Subject: s.samples})
		var verdict string
		if s.under > 0 {
			verdict, met = fmt.Sprintf("under %g: %s", s.under, judged.Verdict), met && judged.Verdict == report.Met
		}
		row := judged.Rows[0]
		fmt.Fprintf(w, "%s\t%.4g\t%.4g\t%.4g\t%s\t%s\n", s.name, row.Median, row.Min, row.Max, s.unit, verdict)
	}
	_ = w.Flush() // a Builder cannot fail
	return b.String(), met
}
