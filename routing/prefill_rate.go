package routing

import "time"

const (
	// defaultRate, in tokens a second, is the order of a mid-sized model on one data-centre GPU.
	defaultRate = 10_000
	// rateMemory is about how many first tokens the measured rate rests on.
	rateMemory = 32
)

// prefillRate is recent work over the time it took. As a ratio of sums it is ruled by long prompts,
// whose times are least distorted by fixed delays, and is not upset when a batch ends all at once.
type prefillRate struct {
	tokens, seconds float64
}

func (r *prefillRate) observe(tokens int, took time.Duration) {
	const keep = 1 - 1.0/rateMemory
	r.tokens = keep*r.tokens + float64(tokens)
	r.seconds = keep*r.seconds + max(took, 0).Seconds()
}

// perSecond counts in a millisecond at the default rate, so that it is always positive and finite.
func (r *prefillRate) perSecond() float64 {
	const prior = 1e-3
	return (r.tokens + prior*defaultRate) / (r.seconds + prior)
}
