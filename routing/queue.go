package routing

import (
	"cmp"
	"slices"
	"time"

	"github.com/warmgate/warmgate/routing/tenant"
)

// A tenant is not shed for its priority while it has no more than 1/sparedShare of the queue, so that none is shut out for good.
const sparedShare = 32

// queue is the requests that wait for a slot on one model's replicas. It exists only while there are some. No request
// waits while a replica that it wants has room: a freed slot goes to a waiter under the lock, so a new request cannot overtake.
type queue struct {
	name     string
	waiters  waitList
	bytes    int // of their bodies
	patient  int
	resuming int // waiters that continue an answer

	shares map[string]*share // by tenant
	order  []*share          // those that have waiters, the next to be served first
	turns  int               // requests that were charged
	// lastService is, for each priority, the service that a tenant had when it took the latest turn.
	lastService [tenant.High - tenant.Low + 1]float64
}

// Queued returns the number of waiting requests for each model that has had a request.
func (r *Router) Queued() map[string]int {
	queued := map[string]int{}
	r.withLock(func() {
		for model := range r.policies {
			queued[model] = 0
		}
		for _, q := range r.queues {
			for w := range q.waiters.all() {
				queued[w.lease.model]++
			}
		}
	})
	return queued
}

// QueuedByTenant returns the number of requests that wait or are held, for each tenant that has some.
func (r *Router) QueuedByTenant() map[string]int {
	queued := map[string]int{}
	r.withLock(func() {
		for _, q := range r.queues {
			for name, s := range q.shares {
				if s.waiters.Len() > 0 {
					queued[name] += s.waiters.Len()
				}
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

// queueName is the request's model. Where tenants take turns, an adapter goes by its base model, whose GPUs it shares.
func (r *Router) queueName(l *Lease) string {
	if p := r.view.Load().pool(l.model); l.adapter && p != nil && len(p.bases) > 0 && r.settings.Load().Tenants.Several {
		return p.bases[0]
	}
	return l.model
}

// queueIsFull reports whether one more request would be too many. The caller holds the lock, as for the rest of this file.
func (r *Router) queueIsFull(l *Lease) bool {
	if len(r.queues) == 0 {
		return false
	}
	q := r.queues[r.queueName(l)]
	return q != nil && q.waiters.Len() >= r.settings.Load().QueueSize
}

// enqueue may shed the request at once. One that was held, or that continues an answer, has already waited its turn, and is never shed.
func (r *Router) enqueue(l *Lease, preferred preference, now time.Time) *waiter {
	settings, name, since := r.settings.Load(), r.queueName(l), now
	q := r.queues[name]
	if q == nil {
		q = &queue{name: name, shares: map[string]*share{}}
		r.queues[name] = q
	}
	if l.turn.wasHeld() {
		since = l.turn.heldSince
	} else if first := l.request.Continues; first != nil {
		since = first.request.Arrived
	}
	w := newWaiter(l, since, now, &q.waiters)
	w.share = q.shareOf(l.request.Tenant, &settings.Tenants)
	w.inShare = w.share.waiters.insert(w)
	if w.share.waiters.Len() == 1 {
		w.share.join()
	}
	w.prefer(preferred)
	w.count(+1)
	r.grantPatience(w, now)
	for w.element != nil && !w.hasWaited() {
		surplus := r.surplus(w, settings)
		if surplus == nil {
			break
		}
		surplus.shed = true
		r.dequeue(surplus)
	}
	return w
}

func (w *waiter) count(sign int) {
	bytes := sign * cap(w.lease.request.Body)
	w.share.bytes += bytes
	w.share.queue.bytes += bytes
	if w.lease.request.Continues != nil {
		w.share.queue.resuming += sign
	}
}

func (r *Router) dequeue(w *waiter) {
	w.list.Remove(w.element)
	w.element = nil
	if s := w.share; s != nil {
		s.waiters.Remove(w.inShare)
		if s.waiters.Len() == 0 {
			s.leave()
		}
		w.prefer(preference{})
		w.count(-1)
		if w.patient {
			s.patient--
			s.queue.patient--
		}
		if s.queue.waiters.Len() == 0 {
			delete(r.queues, s.queue.name)
		}
	}
	close(w.left)
}

// surplus returns the request to shed, if a newcomer has overfilled its queue or the memory of all queues.
func (r *Router) surplus(newcomer *waiter, settings *Settings) *waiter {
	q := newcomer.share.queue
	if q.waiters.Len() > settings.QueueSize {
		return q.leastOwed(newcomer, settings.QueueSize, func(s *share) int { return s.waiters.Len() })
	}
	if !settings.Tenants.Several || settings.QueueBytes == 0 {
		return nil
	}
	bytes := 0
	for _, other := range r.queues {
		bytes += other.bytes
		if other.bytes > q.bytes {
			q = other
		}
	}
	if bytes <= settings.QueueBytes || bytes == cap(newcomer.lease.request.Body) {
		return nil
	}
	return q.leastOwed(newcomer, settings.QueueBytes, func(s *share) int { return s.bytes })
}

// leastOwed returns the latest request of the tenant that has the most in the queue for its weight, among those of the lowest priority.
func (q *queue) leastOwed(newcomer *waiter, limit int, size func(*share) int) *waiter {
	rank := func(s *share) tenant.Priority {
		if size(s) <= limit/sparedShare {
			return s.priority + tenant.High - tenant.Low + 1
		}
		return s.priority
	}
	worst := newcomer.share
	if worst.queue != q {
		worst = q.order[0]
	}
	for _, s := range q.order {
		if cmp.Or(cmp.Compare(rank(worst), rank(s)), cmp.Compare(float64(size(s))/s.weight, float64(size(worst))/worst.weight)) > 0 {
			worst = s
		}
	}
	if latest := worst.waiters.Back().Value.(*waiter); !latest.hasWaited() {
		return latest
	}
	return newcomer
}

// grantPatience lifts the queue's timeout for a request that would be in an engine by now, and
// succeed there, if tenants did not take turns. It reports whether the request is now patient.
func (r *Router) grantPatience(w *waiter, now time.Time) bool {
	l, v, settings := w.lease, r.view.Load(), r.settings.Load()
	if w.patient || !l.takesTurns {
		return w.patient
	}
	spare := 0
	count := func(endpoints []*Endpoint) {
		for _, e := range endpoints {
			if work := e.Replica.Work(); l.allows(e) && e.Replica.busy(now) {
				spare += max(min(e.maxInFlight(settings), maxHeadroom)-work.InFlight-work.PeerInFlight, 0)
			}
		}
	}
	count(l.endpoints(v))
	if p := v.pool(l.model); l.split && p != nil {
		count(p.prefills)
	}
	// A tenant that has taken all the places must not leave the timeouts to those who would go before it.
	own := w.share
	goesBefore := func(s *share) bool {
		return s.priority < own.priority && s.patient > 0 || s.priority == own.priority && s.patient > own.patient+1
	}
	if own.queue.patient < spare || spare > 0 && slices.ContainsFunc(own.queue.order, goesBefore) {
		w.patient = true
		own.patient++
		own.queue.patient++
	}
	return w.patient
}
