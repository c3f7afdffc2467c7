package report

import (
	"strings"
	"testing"
)

func TestFiguresAreJudgedOnTheMedian(t *testing.T) {
	for want, figure := range map[string]Figure{
		"at least 8: met":    {AtLeast: 8},
		"at least 9: missed": {AtLeast: 9},
		"at most 8: met":     {AtMost: 8},
		"at most 7: missed":  {AtMost: 7},
	} {
		var f Figures
		for _, value := range []float64{9, 100, 1, 7} {
			f.Record(figure, value)
			f.Record(Figure{Name: "no target"}, 99)
		}
		table, met := f.Table()
		if !strings.Contains(table, want) || !strings.Contains(table, "8       1-100") || met != strings.HasSuffix(want, "met") {
			t.Errorf("want %q; met is %t, with\n%s", want, met, table)
		}
	}
}
