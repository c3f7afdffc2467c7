package sim

import (
	"errors"
	"math"
	"testing"
)

func TestALoadTakesItsOwnTime(t *testing.T) {
	// The cache holds one prompt, and the tier the second's 10 blocks and 6 of the first's.
	for _, c := range []struct {
		chunk int
		want  outcome
	}{
		{1, outcome{(330 + 24 + 69) * ms, (330 + 24 + 69) * ms, 96}},
		{4, outcome{(330 + 32 + 37) * ms, (330 + 32 + 37) * ms, 128}}, // two whole chunks of each
	} {
		cfg := Config{Blocks: 11, LowerTier: 16, TierChunk: c.chunk, LoadRate: 4000}
		inVirtualTime(t, cfg, func(r *testScheduler) {
			ctx := r.t.Context()
			r.expect([]*outcome{r.send(ctx, repeated(1, 165), 1), r.send(ctx, repeated(2, 165), 1), r.send(ctx, repeated(1, 165), 1)},
				outcome{165 * ms, 165 * ms, 0}, outcome{330 * ms, 330 * ms, 0}, c.want)
		})
	}
}

func TestBadLowerTiersAreRefused(t *testing.T) {
	for _, cfg := range []Config{{LowerTier: -1}, {TierChunk: -1}, {Engine: "sglang", TierChunk: 2}, {LoadRate: math.NaN()}} {
		_, err := Start("127.0.0.1:0", cfg)
		equal(t, "it is refused", errors.Is(err, ErrConfig), true)
	}
}
