package traffic

import (
	"math"
	"math/rand/v2"
	"time"
)

// A pacer says when request n, counted from 0, is due. It is told when the one before was due, and the
// request's own time if it has one. It never hears of answers, so a slow server cannot slow it down.
type pacer func(n int, previous, own time.Duration) time.Duration

// pacer is nil in a closed loop.
func (o Options) pacer(e runSize) pacer {
	switch o.Pace.Arrivals {
	case Constant:
		return constant(o.Pace.Rate)
	case Poisson:
		return poisson(e, o.Seed)
	case Trace:
		return replay(o.Pace.Speed)
	default:
		return nil
	}
}

func constant(rate float64) pacer {
	return func(n int, _, _ time.Duration) time.Duration { return inSeconds(float64(n) / rate) }
}

// poisson is that process given its count, so that chance cannot change the rate of a short step.
// Arrivals are then uniform over the span, and the next is the least of those still to come.
func poisson(e runSize, seed uint64) pacer {
	return func(n int, previous, _ time.Duration) time.Duration {
		if n == 0 {
			return 0
		}
		gap := -math.Expm1(-randomFor(seed, n).ExpFloat64() / float64(e.requests-n))
		return previous + time.Duration(gap*float64(e.span-previous))
	}
}

func replay(speed float64) pacer {
	return func(_ int, _, own time.Duration) time.Duration { return time.Duration(float64(own) / speed) }
}

// randomFor returns the random source of request n, which is the same for every run with that seed.
func randomFor(seed uint64, n int) *rand.Rand { return rand.New(rand.NewPCG(uint64(n), seed)) }
