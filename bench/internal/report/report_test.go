package report

import (
	"maps"
	"math"
	"slices"
	"testing"
)

func samplesOf(values ...float64) (samples []Sample) {
	for _, v := range values {
		samples = append(samples, Sample{Value: v, Rate: 1000 * v, ProxyBusy: 0.9, LoadBusy: 0.5})
	}
	return samples
}

func TestSpread(t *testing.T) {
	for want, values := range map[Spread][]float64{
		{Median: 7, Min: 7, Max: 7}:   {7},
		{Median: 2, Min: 1, Max: 90}:  {90, 1, 2},
		{Median: 2.5, Min: 1, Max: 9}: {3, 9, 1, 2},
	} {
		if got := spreadOf(samplesOf(values...), func(s Sample) float64 { return s.Value }); got != want {
			t.Errorf("spread of %v = %+v, want %+v", values, got, want)
		}
	}
}

// The ranks and levels are those of the binomial distribution with p = 1/2.
func TestIntervalNarrowsWithMoreRounds(t *testing.T) {
	for n, want := range map[int]Interval{
		1: {1, 1, 1, 0}, 5: {3, 1, 5, 1 - 2.0/32}, 8: {4.5, 2, 7, 1 - 18.0/256}, 15: {8, 4, 12, 1 - 1152.0/32768},
	} {
		var values []float64
		for v := n; v > 0; v-- {
			values = append(values, float64(v))
		}
		got := intervalOf(values)
		if math.Abs(got.Confidence-want.Confidence) < 1e-9 {
			got.Confidence = want.Confidence
		}
		if got != want {
			t.Errorf("interval of 1 to %d = %+v, want %+v", n, got, want)
		}
	}
}

func TestVerdict(t *testing.T) {
	type run = map[string][]Sample
	ratio := Target{MaxRatio: 1.5}
	for name, tc := range map[string]struct {
		target  Target
		samples run
		want    Verdict
	}{
		"at the ratio":        {ratio, run{Subject: samplesOf(30), Baseline: samplesOf(20)}, Met},
		"over the ratio":      {ratio, run{Subject: samplesOf(31, 62), Baseline: samplesOf(20, 40)}, Missed},
		"noise on both":       {ratio, run{Subject: samplesOf(28, 56), Baseline: samplesOf(20, 40)}, Met},
		"across the ratio":    {ratio, run{Subject: samplesOf(1, 31, 31), Baseline: samplesOf(20, 20, 20)}, Tie},
		"above a floor":       {Target{MinRatio: 0.97}, run{Subject: samplesOf(98), Baseline: samplesOf(100)}, Met},
		"below a floor":       {Target{MinRatio: 0.97}, run{Subject: samplesOf(96), Baseline: samplesOf(100)}, Missed},
		"another subject":     {Target{Of: "big", MaxRatio: 2}, run{"big": samplesOf(3), Subject: samplesOf(1), Baseline: samplesOf(1)}, Missed},
		"a base of zero":      {ratio, run{Subject: samplesOf(1), Baseline: samplesOf(0)}, NotMeasured},
		"ratio with no base":  {ratio, run{Subject: samplesOf(1), "nginx": samplesOf(20)}, NotMeasured},
		"another baseline":    {Target{MaxRatio: 2.5, To: "own"}, run{Subject: samplesOf(30), "own": samplesOf(10), Baseline: samplesOf(20)}, Missed},
		"subject was not run": {ratio, run{Baseline: samplesOf(4)}, NotMeasured},
	} {
		proxies := slices.Sorted(maps.Keys(tc.samples))
		if got := Compare(Measure{Targets: []Target{tc.target}}, proxies, tc.samples).Verdict; got != tc.want {
			t.Errorf("%s: verdict = %q, want %q", name, got, tc.want)
		}
	}
}

func TestTable(t *testing.T) {
	samples := map[string][]Sample{Baseline: samplesOf(21, 19, 20), Subject: samplesOf(25, 24, 40)}
	r := Report{
		Hardware: "Chip",
		Versions: map[string]string{Subject: "1.0", Baseline: "2.6"},
		Rounds:   3,
		Seconds:  1.5,
		Results: []Result{
			Compare(Measure{Title: "CPU", Unit: "µs", Targets: []Target{{MaxRatio: 1.5}, {MaxRatio: 0.5, To: "smg"}}}, []string{Baseline, Subject}, samples),
			Compare(Measure{Title: "RSS", Unit: "KB"}, []string{Subject},
				map[string][]Sample{Subject: samplesOf(33)}),
		},
	}
	r.Results[0].Failures = []Failure{{"smg", "status 429"}}
	const want = `Hardware: Chip
haproxy: 2.6
warmgate: 1.0
Rounds: up to 3, interleaved, with windows of 1.5 s

CPU (µs)
     proxy    median    min-max  to haproxy    rate/s  proxy busy  load busy
   haproxy      20.0  19.0-21.0       1.00x     20000         90%        50%
  warmgate      25.0  24.0-40.0       1.25x     25000         90%        50%
smg cannot take this measure: status 429
Target, warmgate at most 1.5x haproxy: tie at 1.26x (1.19-2.00, 75% confidence)
Target, warmgate at most 0.5x smg: not measured

RSS (KB)
     proxy    median    min-max    rate/s  proxy busy  load busy
  warmgate      33.0  33.0-33.0     33000         90%        50%
`
	if got := r.Table(); got != want {
		t.Errorf("table:\n%s\nwant:\n%s", got, want)
	}
}
