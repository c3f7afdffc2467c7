package routing

import (
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"time"

	"github.com/warmgate/warmgate/inference"
)

const (
	// Every oldestEvery-th turn goes to the request that has waited longest, so that no priority starves.
	oldestEvery = 16
	// maxSkipped bounds the waiters that one freed slot is tried on, and maxDiverted those of them that prefer another replica.
	maxSkipped  = 64
	maxDiverted = 4
)

func (q *queue) oldestIsDue() bool { return q.turns%oldestEvery == oldestEvery-1 }

// placeWaiter takes a request out of its queue if it can be placed now. The caller holds the lock, as for the rest of this file.
//
// This runs on the goroutine of whoever freed a slot. A panic is therefore passed to the waiting
// request, which would otherwise stay first in the queue and fail every request that ends.
func (r *Router) placeWaiter(w *waiter, now time.Time) (placed, full bool) {
	defer func() {
		if cause := recover(); cause != nil {
			w.panicked = fmt.Sprintf("%v\n%s", cause, debug.Stack())
			r.dequeue(w)
		}
	}()
	if !w.held() {
		w.prefer(preference{})
	}
	w.placement, full = r.place(w.lease, now)
	placed = w.placement.target != nil
	w.moved = !placed && w.held() != w.lease.turn.lacksRoom()
	if placed || w.moved {
		r.dequeue(w)
	} else if !w.held() {
		w.prefer(w.lease.preferred)
	}
	return placed, full
}

// fillSlots gives a replica's free slots to waiting requests, of any model that it serves.
func (r *Router) fillSlots(replica *Replica, now time.Time) {
	for len(r.queues) > 0 {
		e := r.view.Load().healthy[replica]
		if e != nil && e[0].full(r.settings.Load()) || replica.busy(now) || !r.offerSlot(replica, now) {
			return
		}
	}
}

// offerSlot reports whether a request has left a queue.
func (r *Router) offerSlot(replica *Replica, now time.Time) bool {
	first := r.nextWaiter(replica, now)
	if first == nil {
		return false
	}
	r.placeWaiter(first, now)
	if first.element == nil {
		return true
	}
	// If the first lacks the other half of its pair, so do all that take any pair. But
	// a request that needs only this replica may be waiting behind them.
	skipPairs := first.lease.takesAnyPair() && first.preferred.replica == nil && r.settings.Load().LocalPrefill == 0
	tried := 0
	for _, q := range r.queues {
		for w := range q.inTurn(r.view.Load(), replica, now) {
			if w == first || skipPairs && w.lease.model == first.lease.model && w.lease.takesAnyPair() {
				continue
			}
			tried++
			r.placeWaiter(w, now)
			if w.element == nil || tried == maxSkipped {
				return w.element == nil
			}
		}
	}
	return false
}

// nextWaiter returns the request whose turn it is on a replica. Between queues, priority and then age decide.
func (r *Router) nextWaiter(replica *Replica, now time.Time) (next *waiter) {
	for _, q := range r.queues {
		for w := range q.inTurn(r.view.Load(), replica, now) {
			if next == nil || w.share.priority > next.share.priority || w.share.priority == next.share.priority && w.since.Before(next.since) {
				next = w
			}
			break
		}
	}
	return next
}

// inTurn yields the waiters that could use a replica, in the order in which it is offered to them. Once one has left the
// queue, the caller must stop. A tenant whose requests all prefer other replicas is still asked, since it may have too many there.
func (q *queue) inTurn(v *view, replica *Replica, now time.Time) iter.Seq[*waiter] {
	// Once an ordinary request has turned the replica down, it is not among that model's ready
	// replicas, and only the requests that look beyond those are still worth asking.
	var turnedDown *constraints
	isLlamaCpp := v.healthy[replica] != nil && v.healthy[replica][0].Engine.Kind == inference.LlamaCpp
	accepts := func(w *waiter) bool {
		c := &w.lease.constraints
		if turnedDown != nil && c.model == turnedDown.model && c.only == nil && !c.searching && !c.split {
			return false
		}
		accepted := c.accepts(v, replica)
		if !accepted && !c.narrowed() && (!c.notLlamaCpp || !isLlamaCpp) {
			turnedDown = c
		}
		return accepted
	}
	wants := func(w *waiter) bool {
		preferred := w.preferred.replica
		return (preferred == nil || preferred == replica || replica.Role == Decode && !preferred.busy(now)) && accepts(w)
	}
	return func(yield func(*waiter) bool) {
		if !q.yieldResuming(wants, yield) {
			return
		}
		if q.oldestIsDue() {
			for w := range q.waiters.all() {
				if wants(w) && !yield(w) {
					return
				}
			}
		}
		diverted := 0
		for _, s := range q.order {
			for w := range s.waiters.all() {
				if wants(w) && !yield(w) {
					return
				}
			}
			if w := s.waiters.Front().Value.(*waiter); w.preferred.replica != nil && diverted < maxDiverted {
				diverted++
				if accepts(w) && !yield(w) {
					return
				}
			}
		}
	}
}

// waitsForBusy reports whether one of the request's replicas is busy, so that it will be offered a slot in its turn.
func (l *Lease) waitsForBusy(v *view, now time.Time) bool {
	isBusy := func(e *Endpoint) bool { return l.allows(e) && e.Replica.busy(now) }
	endpoints := l.endpoints(v)
	if !l.takesTurns || !slices.ContainsFunc(endpoints, l.allows) {
		return false
	}
	return slices.ContainsFunc(endpoints, isBusy) || l.split && slices.ContainsFunc(v.pool(l.model).prefills, isBusy)
}

// yieldResuming yields the waiters that continue an answer. Those have had their turn, so they go first whatever their tenant.
func (q *queue) yieldResuming(wants, yield func(*waiter) bool) (more bool) {
	left := q.resuming
	for w := range q.waiters.all() {
		if left == 0 {
			break
		}
		if w.lease.request.Continues != nil {
			left--
			if wants(w) && !yield(w) {
				return false
			}
		}
	}
	return true
}

// placeAllWaiting places or fails the waiting requests after the replicas or the limits have changed.
func (r *Router) placeAllWaiting() {
	now, v := r.now(), r.view.Load()
	for _, q := range r.queues {
		for w := range q.waiters.all() {
			if preferred := w.preferred.replica; preferred != nil && !w.lease.accepts(v, preferred) {
				w.prefer(preference{})
			}
		}
	}
	for replica := range v.healthy {
		r.fillSlots(replica, now) // This comes first, so that new room goes by turns.
	}
	for _, q := range r.queues {
		for w := range q.waiters.all() {
			if w.lease.waitsForBusy(v, now) {
				continue // Placing thousands of requests in vain would keep the lock for too long.
			}
			_, full := r.placeWaiter(w, now)
			// An unchecked replica may have just replaced the last one, so a request keeps waiting for its check.
			if w.element != nil && !full && len(v.unchecked) == 0 {
				r.dequeue(w)
			}
		}
	}
	for model, a := range r.admissions {
		if len(a.turns) == 0 && v.pool(model) == nil {
			delete(r.admissions, model)
		}
	}
	for model := range r.policies {
		if v.pool(model) == nil {
			delete(r.policies, model)
		}
	}
}
