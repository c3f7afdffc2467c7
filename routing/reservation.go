package routing

import (
	"slices"
	"time"

	"github.com/warmgate/warmgate/routing/kvcache"
)

// maxStarting bounds the requests on a rank that each new prompt is compared with.
const maxStarting = 8

// Reservation is one leg's slot on one replica. It must not be changed.
type Reservation struct {
	*Endpoint
	// Rank is the data-parallel rank to send the leg to, if Ranks is over 1. Otherwise the engine chooses.
	Rank, Ranks int

	lease  *Lease
	policy string
	sent   time.Time

	// The rest is set only if caches matter.
	rank   *rankCache
	match  match
	tokens int // in the prompt
	cached int // tokens, as predicted
	// unkeyed is its part of rankCache.unkeyed.
	unkeyed  int
	ticket   Ticket
	forecast *kvcache.Use
	check    driftCheck
}

// reserve counts the request against a location at once, so that the next decision sees it. The caller holds the lock.
func (l *Lease) reserve(at *location, c Candidate, policy string, now time.Time) *Reservation {
	res := &l.first
	if res.lease != nil {
		res = new(Reservation)
	}
	*res = Reservation{Endpoint: at.Endpoint, lease: l, policy: policy, rank: at.rank, match: at.match, cached: c.Cached}
	res.Replica.inFlight.Add(1)
	l.held = append(l.held, res)
	if pin := l.request.Pin; pin != nil && pin.Replica == res.Replica {
		res.Rank, res.Ranks = pin.Rank, len(res.Replica.cacheOrDefault().ranks)
	}
	rank, p := at.rank, l.prompt
	if rank == nil {
		return res
	}
	res.Rank, res.Ranks = rank.number, len(rank.cache.ranks)
	res.tokens = p.tokens
	res.ticket = rank.backlog.Add(now, c.Uncached)
	rank.requests++
	rank.active += p.tokens
	if len(rank.starting) == maxStarting {
		rank.starting = slices.Delete(rank.starting, 0, 1)
	}
	rank.starting = append(rank.starting, res)
	if at.match.exact() {
		res.forecast = rank.forecast.Add(p.chains[at.match.chain].keys, at.match.present)
		res.check = p.driftCheck(at)
	} else {
		res.unkeyed = c.Uncached
		rank.unkeyed += res.unkeyed
	}
	return res
}

// release ends a reservation, unless it has ended, and gives its slot to a waiting request. The caller holds the lock.
func (l *Lease) release(res *Reservation, now time.Time) {
	i := slices.Index(l.held, res)
	if i < 0 {
		return
	}
	l.held = slices.Delete(l.held, i, i+1)
	res.Replica.inFlight.Add(-1)
	if rank := res.rank; rank != nil {
		res.leaveStarting()
		rank.backlog.End(now, res.ticket)
		rank.forecast.Release(res.forecast)
		rank.unkeyed -= res.unkeyed
		res.unkeyed = 0
		rank.requests--
		rank.active -= res.tokens
	}
	l.router.fillSlot(res.Replica, now)
}

// leaveStarting stops new prompts from being compared with this one. The caller holds the lock.
func (res *Reservation) leaveStarting() {
	if res.rank == nil {
		return
	}
	if i := slices.Index(res.rank.starting, res); i >= 0 {
		res.rank.starting = slices.Delete(res.rank.starting, i, i+1)
	}
}

// prefilled notes that the prompt no longer waits for prefill. The caller holds the lock.
func (res *Reservation) prefilled(now time.Time) {
	if rank := res.rank; rank != nil {
		rank.backlog.FirstToken(now, res.ticket)
		rank.forecast.Prefilled(res.forecast)
		rank.unkeyed -= res.unkeyed
		res.unkeyed = 0
	}
}

// Sent notes that the leg is about to be written, so that its prompt counts as sent there, on other routers too.
func (res *Reservation) Sent(now time.Time) {
	res.sent = now
	rank, p := res.rank, res.lease.prompt
	if rank == nil {
		return
	}
	rank.sketches.Load().Remember(p.sketch.Chain)
	res.lease.router.outbox.addPrompt(rank.id(), p.sketch.Chain)
	if res.match.exact() {
		rank.index.Expect(p.chains[res.match.chain].keys, now)
	}
}

func (res *Reservation) prediction() Prediction {
	if res.rank == nil {
		return Prediction{}
	}
	return Prediction{Match: res.match.kind(), Fallback: res.match.fallback, Cached: res.cached}
}
