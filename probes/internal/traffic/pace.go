package traffic

import (
	"math"
	"math/rand/v2"
	"time"
)

// nextDue says when request n of an open loop, counted from 0, is due. It is told when the one before was due, and the
// request's own time if it has one. It never hears of answers, so a slow server cannot slow it down.
func (r *run) nextDue(n int, previous, own time.Duration) time.Duration {
	switch {
	case r.Pace.Arrivals == Trace:
		return time.Duration(float64(own) / r.Pace.Speed)
	case r.Pace.Arrivals == Constant:
		return inSeconds(float64(n) / r.Pace.Rate)
	case n == 0:
		return 0
	default:
		// This is a Poisson process given its count, so that chance cannot change the rate of a short step.
		// Arrivals are then uniform over the span, and the next is the least of those still to come.
		gap := -math.Expm1(-randomFor(r.Seed, n).ExpFloat64() / float64(r.requests-n))
		return previous + time.Duration(gap*float64(r.span-previous))
	}
}

// randomFor returns the random source of request n, which is the same for every run with that seed.
func randomFor(seed uint64, n int) *rand.Rand { return rand.New(rand.NewPCG(uint64(n), seed)) }
