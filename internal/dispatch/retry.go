package dispatch

import (
	"slices"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
)

type retryState struct {
	counted  int // retries that count towards Settings.Retries
	accepted int // attempts that an engine may have begun work on
}

// retry readies another attempt if f allows one. Otherwise it returns the error to send,
// or nil to relay the reply in hand.
func (x *Exchange) retry(f *failure) (again bool, err *inference.Error) {
	if f == nil {
		return false, nil
	}
	if x.isAborted() {
		return false, errClientGone
	}
	x.shunPartner(f)
	x.keepOnly(f.leg)
	failed := x.main.replica
	x.d.log.Debug("attempt failed", "id", string(x.ID[:]), "replica", failed.Name, "cause", f.cause, "error", f.detail)
	if !x.mayRetry(f) {
		return false, f.reply
	}
	if f.stale && failed.Role == config.Prefill {
		x.claim.shunned = failed // It may be dead, but a sole prefill is not given up for a fault that may not be its own.
	} else {
		x.claim.tried = append(x.claim.tried, failed)
	}
	next, mustWait := x.d.placeRetry(&x.claim, f)
	if next.main.replica == nil && !mustWait && !f.stale {
		return false, f.reply
	}
	x.d.metrics.Retried(failed.Name, f.cause)
	x.d.release(&x.main, time.Now())
	x.take(next)
	if next.main.replica == nil {
		if f.stale {
			x.claim.tried = slices.DeleteFunc(x.claim.tried, func(r *fleet.Replica) bool { return r == failed })
		}
		err = x.waitForReplica(0)
	}
	return err == nil, err
}

func (x *Exchange) mayRetry(f *failure) bool {
	r := &x.retrying
	if f.accepted {
		r.accepted++
	}
	if !f.harmless {
		r.counted++
	}
	switch {
	case x.probed != nil:
		return f.stale && r.accepted <= 1
	case r.accepted > 1:
		return false // A prompt that crashes engines must not go round the fleet.
	case x.settings.Retries == 0:
		return f.stale || x.claim.searching && f.harmless
	default:
		return r.counted <= x.settings.Retries
	}
}

// placeRetry finds other seats, within the budget. If all are at their cap, a request waits
// only when it has no engine's answer to give instead.
func (d *Dispatcher) placeRetry(c *claim, f *failure) (next placement, mustWait bool) {
	now := time.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.decisions.failed(c.decision, f.cause)
	if !f.harmless && !d.budget.has(now) {
		return placement{}, false
	}
	next, full := d.place(c, now)
	if next.main.replica == nil && !full && c.blamePrefill(f.prefill, d.fleet.View().PoolOf(c.model)) {
		next, full = d.place(c, now)
	}
	mustWait = full && (f.reply != nil || f.harmless)
	if !f.harmless && (next.main.replica != nil || mustWait) {
		d.budget.spend()
	}
	return next, mustWait
}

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
