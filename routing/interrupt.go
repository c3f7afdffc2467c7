package routing

import (
	"slices"
	"time"
)

// streamGrace, times Settings.HungAfter, is how long an answer that has begun waits for a stopped replica to recover.
const streamGrace = 6

// interruptWaiting ends the legs on a replica that has stopped, where another replica could serve them. An answer that
// has begun and cannot be resumed is left until recovery is unlikely. The caller holds the lock.
func (e *Endpoint) interruptWaiting(v *view, now time.Time) {
	r := e.Replica
	if !v.hasAlternative(e) {
		return
	}
	asleep := r.Verdict().Symptom == Asleep
	graceBegan := r.clock(now) - int64(streamGrace*r.router.settings.Load().hungAfter())
	for res := range r.reservations.sent {
		canRetry := !res.answering.Load() && !res.bound && (asleep || !res.retried)
		canMove := canRetry && v.canMove(res) || res.resumable.Load() && v.canResume(res)
		lost := max(r.progressAt.Load(), res.sentAt.Load()) < graceBegan
		if (canMove || lost) && res.transport != nil && !res.interrupted.Swap(true) {
			res.transport.Abort()
		}
	}
}

// hasAlternative reports whether another replica in the same role, which has not stopped, serves e's main model.
func (v *view) hasAlternative(e *Endpoint) bool {
	return v.hasWorking(e.Models[0].ID, e.Replica, 0, nil)
}

// canMove reports whether another replica has the request's own model, which may be an adapter, and room for its length.
func (v *view) canMove(res *Reservation) bool {
	return v.hasWorking(res.model, res.Replica, res.length, nil)
}

// canResume is canMove for an answer that has begun, which needs the same weights too.
func (v *view) canResume(res *Reservation) bool {
	return v.hasWorking(res.model, res.Replica, res.length, res.Endpoint)
}

func (v *view) hasWorking(model string, except *Replica, length int, like *Endpoint) bool {
	p := v.pool(model)
	if p == nil {
		return false
	}
	others := p.ready
	if except.Role == Prefill {
		others = slices.Concat(p.prefills, others)
	}
	for _, e := range others {
		serves := except.Role != Prefill || e.Replica.Role != Decode || e.servesAlone
		serves = serves && (like == nil || like.generatesLike(e, ""))
		if serves && e.Replica != except && !e.Replica.Verdict().Symptom.Stopped() && (e.MaxContext == 0 || length <= e.MaxContext) {
			return true
		}
	}
	return false
}
