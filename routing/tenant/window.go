package tenant

import (
	"slices"
	"time"
)

// Period is how long a request and its tokens count against RPM and TPM. Unlike a token bucket, which
// starts full and refills, a sliding window lets no minute see more than the limit.
const Period = time.Minute

// These index an amount.
const (
	requests = iota
	tokens
)

// amount is a number of requests and of tokens.
type amount [2]int

func (a *amount) add(b amount) {
	a[requests] += b[requests]
	a[tokens] += b[tokens]
}

func (a amount) negated() amount { return amount{-a[requests], -a[tokens]} }

// slotID names what one router counted in one second, by that router's clock.
type slotID struct {
	router uint64
	second int64
}

// slot is a part of a tenant's use that expires at once. Times in this package are since the router started.
type slot struct {
	slotID
	amount
	version uint64 // rises with each change, so that reports can arrive in any order
	expires time.Duration
}

// window is a tenant's use on all routers that has not expired yet.
type window struct {
	slots []slot // the first to expire comes first
	total amount
}

func (w *window) expire(now time.Duration) {
	n := 0
	for ; n < len(w.slots) && w.slots[n].expires <= now; n++ {
		w.total.add(w.slots[n].negated())
	}
	w.slots = slices.Delete(w.slots, 0, n)
}

// take removes a slot, so that it can be changed and put back. If there is none, it returns an empty one.
func (w *window) take(id slotID) (_ slot, found bool) {
	for i, s := range slices.Backward(w.slots) {
		if s.slotID == id {
			w.slots = slices.Delete(w.slots, i, i+1)
			w.total.add(s.negated())
			return s, true
		}
	}
	return slot{slotID: id}, false
}

func (w *window) put(s slot) {
	at := len(w.slots)
	for at > 0 && w.slots[at-1].expires > s.expires {
		at--
	}
	w.slots = slices.Insert(w.slots, at, s)
	w.total.add(s.amount)
}

// gauge reads the requests or the tokens of a window against their limit.
type gauge struct {
	*window
	of, limit int
	now       time.Duration
	split     split
}

// usedAt returns how much of the present use will still count at that time.
func (g gauge) usedAt(at time.Duration) int {
	if at <= g.now && !g.split.active() {
		return g.total[g.of]
	}
	used := 0
	for i := range g.slots {
		if g.slots[i].expires > at {
			used += g.weigh(&g.slots[i])
		}
	}
	return used
}

func (g gauge) weigh(s *slot) int {
	if s.expires > g.split.since+Period {
		return g.split.scale(s.amount[g.of])
	}
	return s.amount[g.of]
}

// cost is what an amount takes of the limit. It is at most the whole, so that every request fits an empty window.
func (g gauge) cost(n int) int { return min(g.split.scale(n), g.limit) }

// wait returns how long it is until there is that much room, if nothing else takes any.
func (g gauge) wait(room int) time.Duration {
	excess := g.usedAt(g.now) + min(room, g.limit) - g.limit
	due := g.now
	for i := 0; excess > 0; i++ {
		excess -= g.weigh(&g.slots[i])
		due = g.slots[i].expires
	}
	return due - g.now
}

func (g gauge) quota() Quota {
	if g.limit == 0 {
		return Quota{}
	}
	q := Quota{Limit: g.limit, Remaining: max(g.limit-g.usedAt(g.now), 0)}
	if n := len(g.slots); n > 0 {
		q.Reset = g.slots[n-1].expires - g.now
	}
	return q
}
