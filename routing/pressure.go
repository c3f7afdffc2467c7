package routing

import (
	"cmp"
	"slices"
	"time"
)

// maxListedHolds bounds the held requests that a Pressure names.
const maxListedHolds = 20

// Pressure says how well the sessions of one model, with its adapters, fit the caches that prefill for them.
type Pressure struct {
	Model string `json:"model"`
	// Sessions counts the live sessions, those that are held included. Tokens is the room that they need, with
	// the long prompts that come between their turns. Both cover the whole cluster.
	Sessions int `json:"sessions"`
	Tokens   int `json:"tokens"`
	// Capacity is the room that the ready replicas have for them, and Replicas is the number of those.
	Capacity int `json:"capacity_tokens"`
	Replicas int `json:"replicas"`
	// Short says that a request is held if it would evict a live session.
	Short bool `json:"short"`
	// Held counts the requests that this router holds, and Longest lists those that have waited longest.
	Held    int           `json:"held"`
	Longest []HeldRequest `json:"longest_held"`
}

// HeldRequest is a request that waits for room in a cache.
type HeldRequest struct {
	ID     string  `json:"id"`
	Key    string  `json:"key"` // the name of the client's key, or empty
	Tenant string  `json:"tenant"`
	Tokens int     `json:"predicted_prompt_tokens"`
	HeldMS float64 `json:"held_ms"`
}

// Share is the sessions' need over the caches' room. Above 1 they do not fit.
func (p Pressure) Share() float64 { return float64(p.Tokens) / float64(max(p.Capacity, 1)) }

// ReplicasNeeded is how many replicas like the present ones the sessions would fill.
func (p Pressure) ReplicasNeeded() float64 { return p.Share() * float64(p.Replicas) }

// Pressures describes each model that is routed by cache, and has a ready replica that has told the size of its cache.
func (r *Router) Pressures() []Pressure {
	pressures := []Pressure{}
	if !r.settings.Load().routesByCache() {
		return pressures
	}
	for model, pool := range r.view.Load().pools {
		if model != pool.model.ID || pool.model.Adapter {
			continue
		}
		var p Pressure
		r.withLock(func() { p = r.pressure(pool, r.now()) })
		if p.Capacity > 0 {
			pressures = append(pressures, p)
		}
	}
	slices.SortFunc(pressures, func(a, b Pressure) int { return cmp.Compare(a.Model, b.Model) })
	return pressures
}

// pressure measures one pool. The caller holds the lock.
func (r *Router) pressure(pool *pool, now time.Time) Pressure {
	p := Pressure{Model: pool.model.ID, Longest: []HeldRequest{}}
	a := r.admissionFor(p.Model)
	a.refresh(pool, now)
	var refills time.Duration
	for rank := range pool.prefillRanks {
		if rank.capacity() == 0 {
			continue
		}
		p.Capacity += rank.usableTokens()
		if rank.number == 0 {
			p.Replicas++
			refills += rank.refillTime()
		}
	}
	if p.Replicas == 0 {
		return p
	}
	live := a.recent.Live(now.Add(-refills / time.Duration(p.Replicas)))
	p.Sessions, p.Tokens = live.Sessions, live.Tokens
	p.Short = a.isShort(r.settings.Load(), now)
	p.Held = a.held.Len()
	for w := range a.held.all() {
		if len(p.Longest) == maxListedHolds {
			break
		}
		request, t := w.lease.request, w.lease.turn
		p.Longest = append(p.Longest, HeldRequest{request.ID, request.Key, request.Tenant, t.Tokens, Milliseconds(now.Sub(t.heldSince))})
	}
	return p
}
