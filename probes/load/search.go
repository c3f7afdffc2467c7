package load

import (
	"math"
	"strconv"

	"github.com/warmgate/warmgate/probes/result"
)

const (
	// precision is how close a rate that broke must be to one that held.
	precision = 1.05
	// halvings is how often a search halves a rate that broke. Requests then seldom overlap, so a lower rate would do
	// no better.
	halvings = 3
)

// nextRate doubles until a step breaks, and then bisects.
func nextRate(steps []result.Measurement, start, ceiling float64) (rate float64, more bool) {
	best, above := bracket(steps)
	switch {
	case len(steps) == 0:
		return min(rounded(start), ceiling), true
	case undecided(steps[len(steps)-1]):
		return 0, false
	case above == nil:
		return min(rounded(2*best.Rate), ceiling), best.Rate < ceiling
	case best == nil:
		return rounded(above.Rate / 2), len(steps) <= halvings
	default:
		return rounded(math.Sqrt(best.Rate * above.Rate)), above.Rate > precision*best.Rate
	}
}

// bracket finds the highest step that held, and the lowest above it that broke. Either may be nil.
func bracket(steps []result.Measurement) (best, above *result.Measurement) {
	for i, m := range steps {
		if len(m.Broke) == 0 && !undecided(m) && (best == nil || level(m) > level(*best)) {
			best = &steps[i]
		}
	}
	for i, m := range steps {
		if len(m.Broke) > 0 && !m.Interrupted && (best == nil || level(m) > level(*best)) && (above == nil || level(m) < level(*above)) {
			above = &steps[i]
		}
	}
	return best, above
}

func undecided(m result.Measurement) bool {
	return m.Interrupted || len(m.Broke) == 0 && len(m.Unchecked) > 0
}

// level orders steps by their load. All steps of a run set the same one of these three fields.
func level(m result.Measurement) float64 { return m.Rate + m.Speed + float64(m.Concurrency) }

// rounded keeps three digits, so that a rate can be typed again.
func rounded(rate float64) float64 {
	rate, _ = strconv.ParseFloat(strconv.FormatFloat(rate, 'e', 2, 64), 64) // FormatFloat's output always parses.
	return rate
}
