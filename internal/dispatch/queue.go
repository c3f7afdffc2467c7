package dispatch

import (
	"container/list"
	"time"

	"github.com/warmgate/warmgate/internal/fleet"
)

// waiter is a request in a lane's queue. Nobody waits while a replica that it accepts has room:
// a freed slot is handed on under the lock, so a newcomer cannot overtake.
type waiter struct {
	claim   *claim
	arrived time.Time
	lane    *lane
	place   *list.Element  // nil once it has left the queue
	granted chan placement // gets no seat if there is nothing left to wait for
}

// enqueue returns nil if the queue is full. The caller holds d.mu.
func (d *Dispatcher) enqueue(c *claim, now time.Time) *waiter {
	l := d.lane(c.model)
	if l.queue.Len() >= d.settings.Load().QueueSize {
		return nil
	}
	w := &waiter{claim: c, arrived: now, lane: l, granted: make(chan placement, 1)}
	w.place = l.queue.PushBack(w)
	d.waiting[l] = struct{}{}
	return w
}

func (d *Dispatcher) grant(w *waiter, p placement) {
	w.lane.queue.Remove(w.place)
	w.place = nil
	if w.lane.queue.Len() == 0 {
		delete(d.waiting, w.lane)
	}
	w.granted <- p
}

// withdraw takes w out of the queue, and returns its seats if it was granted them meanwhile.
func (d *Dispatcher) withdraw(w *waiter) placement {
	d.mu.Lock()
	defer d.mu.Unlock()
	if w.place != nil {
		d.grant(w, placement{})
	}
	return <-w.granted
}

// maxPassedOver bounds the waiters that one freed seat is tried on.
const maxPassedOver = 64

// handOn gives room on replica to the oldest waiter of any model that can use it.
func (d *Dispatcher) handOn(replica *fleet.Replica, now time.Time) (granted bool) {
	oldest := d.oldestFor(replica)
	if oldest == nil {
		return false
	}
	if d.tryGrant(oldest, now) {
		return true
	}
	// It lacks its other seat. So do all that are like it, but one that needs only this replica may be behind it.
	view, tried := d.fleet.View(), 0
	alike := oldest.claim.needsAnyPair() && d.settings.Load().LocalPrefill == 0
	for l := range d.waiting {
		for e := l.queue.Front(); e != nil && tried < maxPassedOver; e = e.Next() {
			w := e.Value.(*waiter)
			if alike && l == oldest.lane && w.claim.needsAnyPair() || !w.claim.accepts(view, replica) {
				continue
			}
			tried++
			if d.tryGrant(w, now) {
				return true
			}
		}
	}
	return false
}

func (d *Dispatcher) tryGrant(w *waiter, now time.Time) bool {
	p, _ := d.place(w.claim, now)
	if p.main.replica != nil {
		d.grant(w, p)
	}
	return p.main.replica != nil
}

func (d *Dispatcher) oldestFor(replica *fleet.Replica) (oldest *waiter) {
	if len(d.waiting) == 0 {
		return nil
	}
	view := d.fleet.View()
	if member := view.Healthy(replica); member != nil && member[0].Full(d.settings.Load().MaxInFlight) {
		return nil // With other routers' requests.
	}
	for l := range d.waiting {
		if w := l.firstFor(view, replica); w != nil && (oldest == nil || w.arrived.Before(oldest.arrived)) {
			oldest = w
		}
	}
	return oldest
}

func (l *lane) firstFor(view *fleet.View, replica *fleet.Replica) *waiter {
	inPool := true
	for e := l.queue.Front(); e != nil; e = e.Next() {
		w := e.Value.(*waiter)
		if !inPool && w.claim.holder == nil && !w.claim.searching && !w.claim.split {
			continue
		}
		if w.claim.accepts(view, replica) {
			return w
		}
		inPool = inPool && w.claim.choosy()
	}
	return nil
}

// reconsider places or fails the waiting requests after the fleet or the limits have changed.
func (d *Dispatcher) reconsider() {
	d.mu.Lock()
	defer d.mu.Unlock()
	now, view := time.Now(), d.fleet.View()
	for l := range d.waiting {
		for e := l.queue.Front(); e != nil; {
			w := e.Value.(*waiter)
			e = e.Next()
			// A replica that has just replaced the last one may be about to pass its first check.
			if p, full := d.place(w.claim, now); p.main.replica != nil || !full && len(view.Unchecked) == 0 {
				d.grant(w, p)
			}
		}
	}
	for model, l := range d.lanes {
		if l.queue.Len() == 0 && view.PoolOf(model) == nil {
			delete(d.lanes, model)
		}
	}
}
