package main

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// A figure is a row of the table. Its median is held to whichever bound is set.
type figure struct {
	name, unit      string
	atLeast, atMost float64
}

type series struct {
	figure
	values []float64 // sorted
}

func (s series) median() float64 {
	n := len(s.values)
	return (s.values[(n-1)/2] + s.values[n/2]) / 2
}

func (s series) missed() bool {
	return s.median() < s.atLeast || s.atMost > 0 && s.median() > s.atMost
}

func (s series) verdict() string {
	outcome := "met"
	if s.missed() {
		outcome = "missed"
	}
	switch {
	case s.atLeast > 0:
		return fmt.Sprintf("at least %g: %s", s.atLeast, outcome)
	case s.atMost > 0:
		return fmt.Sprintf("at most %g: %s", s.atMost, outcome)
	default:
		return ""
	}
}

// results keeps figures in the order in which they were first recorded.
type results []series

func (r *results) record(f figure, value float64) {
	i := slices.IndexFunc(*r, func(s series) bool { return s.figure == f })
	if i < 0 {
		i, *r = len(*r), append(*r, series{figure: f})
	}
	s := &(*r)[i]
	s.values = append(s.values, value)
	slices.Sort(s.values)
}

func (r *results) met() bool { return !slices.ContainsFunc(*r, series.missed) }

func (r *results) table() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "figure\tmedian\tmin-max\tunit\ttarget")
	for _, s := range *r {
		fmt.Fprintf(w, "%s\t%.2f\t%.2f-%.2f\t%s\t%s\n",
			s.name, s.median(), slices.Min(s.values), slices.Max(s.values), s.unit, s.verdict())
	}
	_ = w.Flush() // a Builder cannot fail
	return b.String()
}
