package routing

import "time"

const (
	// retryReserve is the most retries that can be saved up: a replica that dies fails all its requests at once.
	retryReserve = 256
	// retryFloor, per second, lets a quiet router retry at all.
	retryFloor = 1
)

// retryBudget holds retries to a share of requests, so that they cannot multiply an overload.
type retryBudget struct {
	tokens   float64
	toppedUp time.Time
}

func newRetryBudget(now time.Time) retryBudget { return retryBudget{retryReserve, now} }

func (b *retryBudget) earn(tokens float64) { b.tokens = min(b.tokens+tokens, retryReserve) }

func (b *retryBudget) has(now time.Time) bool {
	if elapsed := now.Sub(b.toppedUp); elapsed > 0 {
		b.earn(elapsed.Seconds() * retryFloor)
		b.toppedUp = now
	}
	return b.tokens >= 1
}

func (b *retryBudget) spend() { b.tokens-- }
