package report

import (
	"math"
	"slices"
)

// wantedConfidence is reached with five rounds.
const wantedConfidence = 0.9

// Interval is a median and its confidence interval.
type Interval struct {
	Median     float64 `json:"median"`
	Low        float64 `json:"low"`
	High       float64 `json:"high"`
	Confidence float64 `json:"confidence"`
}

// intervalOf is the sign test's interval, which assumes no distribution: the range of the values,
// less as many at each end as wantedConfidence allows.
func intervalOf(values []float64) Interval {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	// chance is the probability that exactly k values fall below the true median.
	chance := func(k int) float64 {
		return math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) - float64(n)*math.Ln2)
	}
	dropped, confidence := 0, 1-math.Ldexp(2, -n)
	for confidence-2*chance(dropped+1) >= wantedConfidence {
		dropped++
		confidence -= 2 * chance(dropped)
	}
	return Interval{Median: median(sorted), Low: sorted[dropped], High: sorted[n-1-dropped], Confidence: confidence}
}

func logFactorial(n int) float64 {
	log, _ := math.Lgamma(float64(n + 1))
	return log
}
