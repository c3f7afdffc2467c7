package report

import (
	"regexp"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/result"
)

func TestLoadNamesItsCapacityAndWhatBroke(t *testing.T) {
	l := fixture[*result.Load](t)
	says(t, render(t, Text, l), "12 requests/s; above it, ttft.p99 broke the SLO", "met the SLO 14/s poisson 420", "12 http_503 the queue is full", "14/s poisson 30 unknown")
	kit.Equal(t, "junit", parseJUnit(t, l), junitFile{Tests: 1})
	output := render(t, page, l)
	says(t, output, "SLO: ttft.p99 ≤ 800 ms", "SLO: tpot.p99 ≤ 40 ms", "requests/s offered", "ms, logarithmic", `class="post" d="M390.5 `)
	kit.Equal(t, "SLO lines", strings.Count(output, `class="ceiling"`), 2)

	l.Capacity.BrokenBy = nil
	says(t, render(t, page, l), "capacity: at least 12 requests/s")
}

func TestAPointAtTheLimitLiesOnTheSLOLine(t *testing.T) {
	for _, least := range []float64{0, 1, 400} { // The second makes the axis logarithmic.
		output := render(t, page, &result.Load{
			SLO: []result.Limit{{Metric: "ttft", Statistic: "p99", Milliseconds: 800}},
			Steps: []result.Measurement{
				{Concurrency: 4, RequestsPerSecond: 7, TTFT: &result.Spread{P50: least, P90: 500, P99: 800}},
				{Concurrency: 8, Broke: []string{"errors"}},
			},
			Capacity: &result.Capacity{Rate: 7},
		})
		y := regexp.MustCompile(`class="ceiling"[^>]* y1="([\d.]+)"`).FindStringSubmatch(output)[1]
		says(t, output, "requests at once", `class="join" d="M281 `+y+`"/>`, `class="post" d="M281 `)
		kit.Equal(t, "not a number", regexp.MustCompile(`NaN|Inf\b`).FindString(output), "")
	}
}

func TestAnUncheckedLimitIsNotMet(t *testing.T) {
	l := &result.Load{
		SLO:   []result.Limit{{Metric: "tpot", Statistic: "p99", Milliseconds: 40}},
		Steps: []result.Measurement{{Unchecked: []string{"tpot.p99"}}},
	}
	text := render(t, Text, l)
	says(t, text, "could not check tpot.p99", "Capacity unknown")
	kit.Equal(t, "met", strings.Contains(text, "met the SLO"), false)
	says(t, render(t, page, l), "Time per output token: not measured")
}
