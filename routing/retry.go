package routing

import (
	"context"
	"errors"
	"slices"
	"time"
)

// ErrNoRetry means that a failed attempt was the request's last. The lease's target is then the replica that failed.
var ErrNoRetry = errors.New("the request is not retried")

// Failure describes an attempt that failed before the client was sent anything.
type Failure struct {
	// Leg is the lease's target or its prefill.
	Leg *Reservation
	// Cause is a fixed word for explanations.
	Cause string
	// Accepted says that the engine may have begun work on the request.
	Accepted bool
	// Harmless says that a retry adds no load, so that neither Settings.Retries nor the budget applies.
	Harmless bool
	// Stale says that a pooled connection was at fault and not the replica, which may therefore be tried again.
	Stale bool
	// HasReply says that there is an engine's reply to give the client, which is better than waiting in the queue.
	HasReply bool
}

type retryCount struct {
	counted  int // retries that count towards Settings.Retries
	accepted int // attempts that an engine may have begun work on
}

// Retry places the request again, waiting in the queue if it must. The error is [ErrNoRetry], or one of [Router.Pick]'s.
func (l *Lease) Retry(ctx context.Context, f Failure) error {
	r, failed := l.router, f.Leg
	l.endHandoff()
	suspectPrefill := l.avoidPartner(f)
	l.keepOnly(failed)
	l.inHandoff = l.inHandoff && failed != l.prefill
	if f.Accepted {
		l.suspect(Break{Replica: failed.Replica})
	}
	if !l.mayRetry(f) {
		return ErrNoRetry
	}
	if f.Stale && failed.Replica.Role == Prefill {
		l.avoided = failed.Replica // It may be dead, but a sole prefill is not given up for a fault that may not be its own.
	} else {
		l.tried = append(l.tried, failed.Replica)
	}

	var next placement
	again := false
	r.withLock(func() {
		now := r.now()
		next, again = r.placeRetry(l, f, suspectPrefill, now)
		if again {
			l.release(failed, now)
		}
	})
	if !again {
		return ErrNoRetry
	}
	if next.target != nil {
		l.begin(next)
		return nil
	}
	l.target = nil
	l.request.Record.Replica = ""
	if f.Stale {
		l.tried = slices.DeleteFunc(l.tried, func(replica *Replica) bool { return replica == failed.Replica })
	}
	if err := l.placeOrWait(ctx, 0); err != nil {
		return refusal(ctx, err)
	}
	return nil
}

// avoidPartner keeps a retry away from the other half of a failed handoff, where
// there is a choice. If the decoder failed, it returns the prefill, which may be the cause.
func (l *Lease) avoidPartner(f Failure) (suspectPrefill *Replica) {
	switch {
	case !f.Accepted || f.Stale || !l.inHandoff:
	case f.Leg == l.target:
		l.avoided = l.prefill.Replica
		return l.prefill.Replica
	case f.Leg.runsConcurrently():
		l.avoided = l.target.Replica
	}
	return nil
}

func (l *Lease) mayRetry(f Failure) bool {
	count, limit := &l.retries, l.router.settings.Load().Retries
	if f.Accepted {
		count.accepted++
	}
	if !f.Harmless {
		count.counted++
	}
	switch {
	case count.accepted > 1:
		return false // A prompt that crashes engines must not go round the fleet.
	case l.request.Pin != nil:
		return f.Stale
	case limit == 0:
		return f.Stale || l.searching && f.Harmless
	default:
		return count.counted <= limit
	}
}

// placeRetry looks for other replicas, within the budget. It may allow another attempt
// without placing it, which is then to wait for a slot. The caller holds the lock.
func (r *Router) placeRetry(l *Lease, f Failure, suspectPrefill *Replica, now time.Time) (next placement, again bool) {
	r.decisions.failed(l.request, f.Cause)
	if !f.Harmless && !r.budget.has(now) {
		return next, f.Stale
	}
	l.takesTurns = false // It has had its turn.
	next, full := r.place(l, now)
	if next.target == nil && !full && l.excludePrefillInstead(suspectPrefill, r.view.Load().pool(l.model)) {
		next, full = r.place(l, now)
	}
	again = next.target != nil || full && (!f.HasReply || f.Harmless)
	if again && !f.Harmless {
		r.budget.spend()
	}
	return next, again || f.Stale
}

// excludePrefillInstead lets the decoder that has just failed be tried again without that prefill, if it has another.
func (c *constraints) excludePrefillInstead(prefill *Replica, p *pool) bool {
	if prefill == nil || p == nil {
		return false
	}
	last := len(c.tried) - 1
	decoder := slices.IndexFunc(p.ready, func(e *Endpoint) bool { return e.Replica == c.tried[last] })
	isAlternative := func(e *Endpoint) bool { return e.Replica != prefill && c.allows(e) && e.pairsWith(p.ready[decoder]) }
	if decoder < 0 || !slices.ContainsFunc(p.prefills, isAlternative) {
		return false
	}
	c.tried[last] = prefill
	return true
}
