package routing

import (
	"time"
)

// The held requests are checked checksPerRefill times in a refill time, within limits.
const (
	checksPerRefill = 512
	minCheckGap     = 5 * time.Millisecond
	maxCheckGap     = 250 * time.Millisecond
)

const (
	// placementsPerCheck bounds how long one check keeps the lock, since a placement looks at every rank.
	placementsPerCheck = 16
	// A held request is also placed now and then although no rank has the room that it needed, since its prefix may have been
	// cached meanwhile. That is every retryChecks checks, or so much more rarely that a check makes retriesPerCheck of them.
	retryChecks     = 8
	retriesPerCheck = 2
)

// A client that gives up on a held request keeps its place for placeLife, in case it sends the request again.
const (
	placeLife     = time.Minute
	maxKeptPlaces = 1 << 12
)

// hold is a turn's wait for room in a cache.
type hold struct {
	// need is the least room that the turn lacked at its last placement. It is 0 if room was not what it lacked.
	need      int
	heldSince time.Time // zero if it has not been held
	skipped   int       // checks since its last placement
	misled    bool      // at that placement some rank had the room, but not for this request
	admitted  bool      // it is not to be held, or not again
}

type keptPlace struct {
	heldSince, left time.Time
}

// lacksRoom reports whether the last placement failed for want of room in a cache.
func (t *turn) lacksRoom() bool { return t != nil && t.need > 0 }

// wasHeld reports whether the turn has been held, and has yet to be placed.
func (t *turn) wasHeld() bool { return t != nil && !t.admitted && !t.heldSince.IsZero() }

// mayHold reports whether a turn must keep off the ranks that have no room for it. With the held
// requests at their limit, it goes on as if there were no admission. The caller holds the lock, as for the rest of this file.
func (r *Router) mayHold(t *turn, now time.Time) bool {
	if t == nil || t.admitted {
		return false
	}
	a, s := t.admission, r.settings.Load()
	switch {
	case !a.isShort(s, now):
		return false
	case t.heldSince.IsZero():
		return a.held.Len() < s.QueueSize
	default:
		return now.Sub(t.heldSince) < s.MaxHold
	}
}

// hold puts a request among the held ones of its model.
func (r *Router) hold(l *Lease, now time.Time) *waiter {
	t, a := l.turn, l.turn.admission
	if t.heldSince.IsZero() {
		t.heldSince = now
		if place, kept := a.places.get(t.Keys[len(t.Keys)-1]); kept && now.Sub(place.left) < placeLife {
			t.heldSince = place.heldSince
		}
	}
	w := newWaiter(l, t.heldSince, now, &a.held)
	if !a.timerSet {
		r.checkLater(a, minCheckGap)
	}
	return w
}

// keepPlace keeps a client whose timeout is shorter than the longest hold from starting at the back each time.
func (a *admission) keepPlace(t *turn, now time.Time) {
	if t.wasHeld() {
		a.places.put(t.Keys[len(t.Keys)-1], keptPlace{t.heldSince, now}, now.UnixNano())
	}
}

func (r *Router) checkLater(a *admission, wait time.Duration) {
	a.timerSet = true
	r.after(wait, func() {
		r.withLock(func() { r.checkHeld(a) })
	})
}

// checkHeld places the held requests that fit or whose time is up, in their turn. One that does not fit keeps no
// later one waiting. Room comes mostly with time, as idle sessions stop being live, so this runs on a timer.
func (r *Router) checkHeld(a *admission) {
	now := r.now()
	room, refill := r.mostRoom(a, now)
	wait := min(max(refill/checksPerRefill, minCheckGap), maxCheckGap)
	retryAfter := max(retryChecks, a.held.Len()/retriesPerCheck)
	placements := 0
	for _, w := range a.heldInTurn(&r.settings.Load().Tenants) {
		t := w.lease.turn
		t.skipped++
		mayFit := t.need <= room && !t.misled
		if !mayFit && t.skipped < retryAfter && r.mayHold(t, now) {
			continue
		}
		if placements == placementsPerCheck {
			wait = minCheckGap
			break
		}
		placements++
		t.skipped = 0
		if placed, _ := r.placeWaiter(w, now); placed {
			room, _ = r.mostRoom(a, now)
		} else {
			t.misled = t.need <= room
		}
	}
	a.timerSet = false
	if a.held.Len() > 0 {
		a.shortage.renew(now)
		r.checkLater(a, wait)
	}
}

// mostRoom returns the most room that any of a model's ranks has, and the shortest of their refill times.
func (r *Router) mostRoom(a *admission, now time.Time) (room int, refill time.Duration) {
	refill = recentLife
	for rank := range r.view.Load().pool(a.model).prefillRanks {
		if rank.capacity() > 0 {
			room = max(room, rank.room(now))
			refill = min(refill, rank.refillTime())
		}
	}
	return room, refill
}

// prefillRanks yields the ranks where the pool's prompts are prefilled. The pool may be nil.
func (p *pool) prefillRanks(yield func(*rankCache) bool) {
	if p == nil {
		return
	}
	for _, endpoints := range [...][]*Endpoint{p.prefills, p.ready} {
		for _, e := range endpoints {
			for _, rank := range e.Replica.ranks() {
				if e.Replica.Role != Decode && !yield(rank) {
					return
				}
			}
		}
	}
}

// Held returns the number of requests that are held back.
func (r *Router) Held() (held int) {
	r.withLock(func() {
		for _, a := range r.admissions {
			held += a.held.Len()
		}
	})
	return held
}
