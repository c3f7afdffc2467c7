package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// A Figure is measured once a round, and is not compared with a peer. Its median must keep to whichever bound is set.
type Figure struct {
	Name, Unit      string
	AtLeast, AtMost float64
}

// Figures keeps figures in the order in which they were first recorded.
type Figures struct {
	Progress io.Writer // if set, it is told each value
	all      []series
}

type series struct {
	Figure
	samples []Sample
}

// Record adds one round's value.
func (f *Figures) Record(figure Figure, value float64) {
	if f.Progress != nil {
		fmt.Fprintf(f.Progress, "  %s: %.4g %s\n", figure.Name, value, figure.Unit)
	}
	i := slices.IndexFunc(f.all, func(s series) bool { return s.Figure == figure })
	if i < 0 {
		i = len(f.all)
		f.all = append(f.all, series{Figure: figure})
	}
	f.all[i].samples = append(f.all[i].samples, Sample{Value: value})
}

// Table has a row for each figure. met is false if any has missed its bound.
func (f *Figures) Table() (table string, met bool) {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "figure\tmedian\tmin-max\tunit\ttarget")
	met = true
	for _, s := range f.all {
		spread := spreadOf(s.samples, value)
		outcome, ok := s.judge(spread.Median)
		met = met && ok
		fmt.Fprintf(w, "%s\t%.4g\t%.4g-%.4g\t%s\t%s\n", s.Name, spread.Median, spread.Min, spread.Max, s.Unit, outcome)
	}
	_ = w.Flush() // a Builder cannot fail
	return b.String(), met
}

func (f Figure) judge(median float64) (outcome string, met bool) {
	switch {
	case f.AtLeast > 0:
		outcome, met = fmt.Sprintf("at least %g", f.AtLeast), median >= f.AtLeast
	case f.AtMost > 0:
		outcome, met = fmt.Sprintf("at most %g", f.AtMost), median <= f.AtMost
	default:
		return "", true
	}
	return fmt.Sprintf("%s: %s", outcome, verdict(met, !met)), met
}
