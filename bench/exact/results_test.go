package main

import (
	"strings"
	"testing"
)

func TestTargetsAreJudgedOnTheMedian(t *testing.T) {
	for _, c := range []struct {
		figure figure
		want   string
	}{
		{figure{atLeast: 8}, "at least 8: met"},
		{figure{atLeast: 9}, "at least 9: missed"},
		{figure{atMost: 8}, "at most 8: met"},
		{figure{atMost: 7}, "at most 7: missed"},
	} {
		var r results
		for _, value := range []float64{9, 100, 1, 7} {
			r.record(c.figure, value)
		}
		table := r.table()
		if !strings.Contains(table, c.want) || !strings.Contains(table, "8.00    1.00-100.00") || r.met() != strings.HasSuffix(c.want, "met") {
			t.Errorf("want %q; met is %t, with\n%s", c.want, r.met(), table)
		}
	}
}
