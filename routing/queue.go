package routing

import (
	"container/list"
	"fmt"
	"iter"
	"runtime/debug"
	"time"
)

// modelQueue is the waiting requests of one model, with that model's policies. No request waits while a replica
// that it accepts has room: a freed slot goes to a waiter under the lock, so a new request cannot overtake.
type modelQueue struct {
	waiters list.List // of *waiter, oldest first

	roundRobin RoundRobin
	leastLoad  LeastLoad
	byCache    Policy
}

// waiter is a request in a queue.
type waiter struct {
	lease   *Lease
	arrived time.Time // in this queue
	since   time.Time // orders it among the waiters
	queue   *modelQueue
	element *list.Element // nil once it has left the queue
	held    bool          // it waits for room in a cache, and not for a slot

	// left is closed when the request leaves the queue, after which the other fields may be read.
	left      chan struct{}
	placement placement
	moved     bool // it has left to wait for the other of those two
	panicked  string
}

// all yields the waiters in the order in which they are served. The one that it has yielded may be removed.
func (q *modelQueue) all() iter.Seq[*waiter] {
	return func(yield func(*waiter) bool) {
		for e := q.waiters.Front(); e != nil; {
			next := e.Next()
			if !yield(e.Value.(*waiter)) {
				return
			}
			e = next
		}
	}
}

// Queued returns the number of waiting requests for each model that has had a request.
func (r *Router) Queued() map[string]int {
	queued := map[string]int{}
	r.withLock(func() {
		for model, q := range r.models {
			queued[model] = q.waiters.Len()
		}
	})
	return queued
}

// QueuedByTenant returns the number of requests that wait or are held, for each tenant that has some.
func (r *Router) QueuedByTenant() map[string]int {
	queued := map[string]int{}
	r.withLock(func() {
		for q := range r.nonEmpty {
			for w := range q.all() {
				queued[w.lease.request.Tenant]++
			}
		}
		for _, a := range r.admissions {
			for w := range a.held.all() {
				queued[w.lease.request.Tenant]++
			}
		}
	})
	return queued
}

// withdraw takes a request out of its queue, unless it has just left.
func (r *Router) withdraw(w *waiter) {
	r.withLock(func() {
		if w.element != nil {
			r.dequeue(w)
		}
	})
}

// modelQueue returns a model's queue. The caller holds the lock, as for the rest of this file.
func (r *Router) modelQueue(model string) *modelQueue {
	q := r.models[model]
	if q == nil {
		q = &modelQueue{byCache: r.newPolicy()}
		r.models[model] = q
	}
	return q
}

// enqueue returns nil if the queue is full. A request that was held has already waited its turn, and is never refused.
func (r *Router) enqueue(l *Lease, now time.Time) *waiter {
	q, since := r.modelQueue(l.model), now
	if l.turn.wasHeld() {
		since = l.turn.heldSince
	} else if q.waiters.Len() >= r.settings.Load().QueueSize {
		return nil
	}
	r.nonEmpty[q] = struct{}{}
	return q.insert(l, since, now)
}

// insert puts a request behind those that have waited since before it.
func (q *modelQueue) insert(l *Lease, since, now time.Time) *waiter {
	w := &waiter{lease: l, since: since, arrived: now, queue: q, left: make(chan struct{})}
	for e := q.waiters.Back(); e != nil; e = e.Prev() {
		if !e.Value.(*waiter).since.After(since) {
			w.element = q.waiters.InsertAfter(w, e)
			return w
		}
	}
	w.element = q.waiters.PushFront(w)
	return w
}

func (r *Router) dequeue(w *waiter) {
	w.queue.waiters.Remove(w.element)
	w.element = nil
	if w.queue.waiters.Len() == 0 {
		delete(r.nonEmpty, w.queue)
	}
	close(w.left)
}

// placeWaiter takes a request out of its queue if it can be placed now.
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
	w.placement, full = r.place(w.lease, now)
	placed = w.placement.target != nil
	w.moved = !placed && w.held != w.lease.turn.lacksRoom()
	if placed || w.moved {
		r.dequeue(w)
	}
	return placed, full
}

// maxSkipped bounds the waiters that one freed slot is tried on.
const maxSkipped = 64

// fillSlot gives a free slot on a replica to the oldest waiter, of any model, that can use it.
func (r *Router) fillSlot(replica *Replica, now time.Time) (filled bool) {
	oldest := r.oldestWaiterFor(replica)
	if oldest == nil {
		return false
	}
	if placed, _ := r.placeWaiter(oldest, now); placed {
		return true
	}
	// The oldest lacks the other half of its pair, and so do all that take any pair.
	// But a request that needs only this replica may be waiting behind them.
	skipPairs := oldest.element != nil && oldest.lease.takesAnyPair() && r.settings.Load().LocalPrefill == 0
	v, tried := r.view.Load(), 0
	for q := range r.nonEmpty {
		for w := range q.all() {
			if skipPairs && q == oldest.queue && w.lease.takesAnyPair() || !w.lease.accepts(v, replica) {
				continue
			}
			tried++
			if placed, _ := r.placeWaiter(w, now); placed || tried == maxSkipped {
				return placed
			}
		}
	}
	return false
}

func (r *Router) oldestWaiterFor(replica *Replica) (oldest *waiter) {
	if len(r.nonEmpty) == 0 {
		return nil
	}
	v := r.view.Load()
	if e := v.healthy[replica]; e != nil && e[0].full(r.settings.Load()) {
		return nil // Other routers' requests keep it full.
	}
	for q := range r.nonEmpty {
		if w := q.firstFor(v, replica); w != nil && (oldest == nil || w.since.Before(oldest.since)) {
			oldest = w
		}
	}
	return oldest
}

func (q *modelQueue) firstFor(v *view, replica *Replica) *waiter {
	// Once an ordinary request has turned the replica down, it is not among the model's ready
	// replicas, and only the requests that look beyond those are still worth asking.
	isReady := true
	for w := range q.all() {
		c := &w.lease.constraints
		if !isReady && c.only == nil && !c.searching && !c.split {
			continue
		}
		if c.accepts(v, replica) {
			return w
		}
		isReady = isReady && c.narrowed()
	}
	return nil
}

// placeAllWaiting places or fails the waiting requests after the replicas or the limits have changed.
func (r *Router) placeAllWaiting() {
	now, v := r.now(), r.view.Load()
	for q := range r.nonEmpty {
		for w := range q.all() {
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
	for model, q := range r.models {
		if q.waiters.Len() == 0 && v.pool(model) == nil {
			delete(r.models, model)
		}
	}
}
