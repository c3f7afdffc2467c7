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
	place   *list.Element       // nil once it has left the queue
	granted chan *fleet.Replica // gets nil if there is nothing left to wait for
}

// enqueue returns nil if the queue is full. The caller holds d.mu.
func (d *Dispatcher) enqueue(c *claim, now time.Time) *waiter {
	l := d.lane(c.model)
	if l.queue.Len() >= d.settings.Load().QueueSize {
		return nil
	}
	w := &waiter{claim: c, arrived: now, lane: l, granted: make(chan *fleet.Replica, 1)}
	w.place = l.queue.PushBack(w)
	d.waiting[l] = struct{}{}
	return w
}

func (d *Dispatcher) grant(w *waiter, replica *fleet.Replica) {
	w.lane.queue.Remove(w.place)
	if w.place = nil; w.lane.queue.Len() == 0 {
		delete(d.waiting, w.lane)
	}
	w.granted <- replica
}

// withdraw takes w out of the queue, and returns the replica if it was granted one meanwhile.
func (d *Dispatcher) withdraw(w *waiter) *fleet.Replica {
	d.mu.Lock()
	defer d.mu.Unlock()
	if w.place != nil {
		d.grant(w, nil)
	}
	return <-w.granted
}

// release frees a request's slot on replica, or passes it to the oldest waiter of any model that can use it.
func (d *Dispatcher) release(replica *fleet.Replica) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var oldest *waiter
	if len(d.waiting) > 0 && replica.InFlight() <= d.settings.Load().MaxInFlight {
		view := d.fleet.View()
		for l := range d.waiting {
			if w := l.firstFor(view, replica); w != nil && (oldest == nil || w.arrived.Before(oldest.arrived)) {
				oldest = w
			}
		}
	}
	if oldest != nil {
		d.grant(oldest, replica)
	} else {
		replica.Release()
	}
}

func (l *lane) firstFor(view *fleet.View, replica *fleet.Replica) *waiter {
	inPool := true
	for e := l.queue.Front(); e != nil; e = e.Next() {
		w := e.Value.(*waiter)
		if !inPool && w.claim.holder == nil && !w.claim.searching {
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
			if replica, full := d.place(w.claim, now); replica != nil || !full && len(view.Unchecked) == 0 {
				d.grant(w, replica)
			}
		}
	}
	for model, l := range d.lanes {
		if l.queue.Len() == 0 && view.PoolOf(model) == nil {
			delete(d.lanes, model)
		}
	}
}
