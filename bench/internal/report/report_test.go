package report

import (
	"maps"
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

func TestVerdict(t *testing.T) {
	type run = map[string][]Sample
	ratio, under := Target{MaxRatio: 1.5}, Target{Under: 32}
	for name, tc := range map[string]struct {
		target  Target
		samples run
		want    Verdict
	}{
		"at the ratio":        {ratio, run{Subject: samplesOf(30), Baseline: samplesOf(20)}, Met},
		"over the ratio":      {ratio, run{Subject: samplesOf(1, 31, 31), Baseline: samplesOf(20)}, Missed},
		"ratio with no base":  {ratio, run{Subject: samplesOf(1), "nginx": samplesOf(20)}, NotMeasured},
		"another baseline":    {Target{MaxRatio: 2.5, To: "own"}, run{Subject: samplesOf(30), "own": samplesOf(10), Baseline: samplesOf(20)}, Missed},
		"under the bound":     {under, run{Subject: samplesOf(31.9)}, Met},
		"at the bound":        {under, run{Subject: samplesOf(32), Baseline: samplesOf(99)}, Missed},
		"subject was not run": {under, run{Baseline: samplesOf(4)}, NotMeasured},
	} {
		proxies := slices.Sorted(maps.Keys(tc.samples))
		if got := Compare(Measure{Target: tc.target}, proxies, tc.samples).Verdict; got != tc.want {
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
			Compare(Measure{Title: "CPU", Unit: "µs", Target: Target{MaxRatio: 1.5}}, []string{Baseline, Subject}, samples),
			Compare(Measure{Title: "RSS", Unit: "KB", Target: Target{Under: 32}}, []string{Subject},
				map[string][]Sample{Subject: samplesOf(33)}),
		},
	}
	const want = `Hardware: Chip
haproxy: 2.6
warmgate: 1.0
Rounds: 3, interleaved, with windows of 1.5 s

CPU (µs)
     proxy    median    min-max  to haproxy    rate/s  proxy busy  load busy
   haproxy      20.0  19.0-21.0       1.00x     20000         90%        50%
  warmgate      25.0  24.0-40.0       1.25x     25000         90%        50%
Target, warmgate within 1.5x of haproxy: met

RSS (KB)
     proxy    median    min-max  to haproxy    rate/s  proxy busy  load busy
  warmgate      33.0  33.0-33.0           -     33000         90%        50%
Target, warmgate under 32 KB: missed
`
	if got := r.Table(); got != want {
		t.Errorf("table:\n%s\nwant:\n%s", got, want)
	}
}
