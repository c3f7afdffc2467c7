package pause

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff spaces out repeated attempts. Each delay is twice the last, from Min up to Max.
type Backoff struct {
	Min, Max time.Duration

	last time.Duration
}

// Next returns the next delay. Up to a quarter is taken off at random, so that
// attempts which failed together are not repeated together.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.Min), b.Max)
	return b.last - rand.N(b.last/4+1)
}

// Wait waits for the next delay, and reports false if ctx ended first.
func (b *Backoff) Wait(ctx context.Context) bool { return For(ctx, b.Next()) }

// Reset starts again from Min, after an attempt has succeeded.
func (b *Backoff) Reset() { b.last = 0 }
