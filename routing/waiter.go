package routing

import (
	"container/list"
	"iter"
	"time"
)

// waiter is a request in a queue, or among the held ones.
type waiter struct {
	lease   *Lease
	arrived time.Time // in this queue
	since   time.Time // orders it among the waiters
	list    *waitList
	element *list.Element // nil once it has left

	// These are nil for a held request, which waits for room in a cache and not for a slot.
	share     *share
	inShare   *list.Element
	preferred preference
	// patient says that the queue's timeout does not apply, since only tenants' turns keep it out of an engine's own queue.
	patient bool

	// left is closed when the request leaves the queue, after which the other fields may be read.
	left      chan struct{}
	placement placement
	moved     bool // it has left to wait for the other of those two
	shed      bool // the queue was full
	panicked  string
}

func newWaiter(l *Lease, since, now time.Time, among *waitList) *waiter {
	w := &waiter{lease: l, since: since, arrived: now, list: among, left: make(chan struct{})}
	w.element = among.insert(w)
	return w
}

// hasWaited reports whether the request was waiting, or running, before it came to this queue.
func (w *waiter) hasWaited() bool { return w.since.Before(w.arrived) }

func (w *waiter) held() bool { return w.share == nil }

// waitList holds waiters, oldest first.
type waitList struct{ list.List }

// insert puts a request behind those that have waited since before it.
func (l *waitList) insert(w *waiter) *list.Element {
	for e := l.Back(); e != nil; e = e.Prev() {
		if !e.Value.(*waiter).since.After(w.since) {
			return l.InsertAfter(w, e)
		}
	}
	return l.PushFront(w)
}

// all yields the waiters. The one that it has yielded may be removed.
func (l *waitList) all() iter.Seq[*waiter] {
	return func(yield func(*waiter) bool) {
		for e := l.Front(); e != nil; {
			next := e.Next()
			if !yield(e.Value.(*waiter)) {
				return
			}
			e = next
		}
	}
}
