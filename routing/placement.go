package routing

import (
	"cmp"
	"slices"
	"time"

	"github.com/warmgate/warmgate/inference"
)

// placement is where one attempt goes. Its target is nil if the attempt has no place.
type placement struct {
	target, prefill *Reservation
	localPrefill    string // why a decoder has no prefill
}

// location is a replica, or one rank of it, where a request could go. Each has a [Candidate] at the same index.
type location struct {
	*Endpoint
	rank  *rankCache // nil unless caches matter
	match match
	busy  bool // the request would have to wait for it
}

// scratch holds the buffers of one decision, so that the next allocates nothing.
type scratch struct {
	endpoints  []*Endpoint
	locations  []location
	candidates []Candidate
}

// selection says how one of an attempt's replicas is picked.
type selection struct {
	prompt      *promptKeys // nil unless caches matter
	byLoad      bool        // least load decides, whatever the settings say
	sticky      bool        // a session stays where it was
	maxUncached int         // if over 0, a location with more to prefill is left out
	role        Role        // set for each half of a pair
}

// place picks an attempt's replicas and counts the request against them. If it finds none, full tells
// "all are at their limit" from "there is none". The caller holds the lock, as for the rest of this file.
func (r *Router) place(l *Lease, now time.Time) (p placement, full bool) {
	v := r.view.Load()
	r.decisions.beginAttempt(l.request)
	l.preferred = preference{}
	lackedRoom := l.turn.lacksRoom()
	if lackedRoom {
		l.turn.need = 0
	}
	if pool := v.pool(l.model); l.split && pool != nil {
		p, full = r.placePair(l, pool, now)
	} else {
		p.target, full = r.choose(l, l.endpoints(v), selection{prompt: l.promptForPolicy(), sticky: true}, now)
	}
	if l.prompt != nil {
		l.prompt.stale = true // Any later placement follows a wait or a failed attempt.
	}
	if p.prefill != nil {
		p.target.uncached = 0
	}
	if p.target != nil {
		r.decisions.placed(l.request, p, now)
		r.chargeTurn(l, p)
		if l.turn != nil {
			l.turn.placeOn(cmp.Or(p.prefill, p.target).rank, now)
		}
	} else if !full && l.length > 0 && !l.relaxed {
		l.length, l.relaxed = l.likelyLength, true
		return r.place(l, now)
	}
	if lackedRoom && full && !l.takesTurns && !l.turn.lacksRoom() && r.mayHold(l.turn, now) {
		l.turn.need = 1 // It stays held while every slot is taken, since in the queue it could time out.
	}
	if l.turn.lacksRoom() {
		r.decisions.held(l.request, l.turn)
	}
	return p, full
}

// promptForPolicy is nil if the prompt was read only to find a decoder that holds it.
func (l *Lease) promptForPolicy() *promptKeys {
	if !l.router.settings.Load().routesByCache() {
		return nil
	}
	return l.prompt
}

// choose reserves the best of the endpoints. It returns nil if none is allowed or has room.
func (r *Router) choose(l *Lease, endpoints []*Endpoint, how selection, now time.Time) (_ *Reservation, full bool) {
	settings, s := r.settings.Load(), &r.scratch
	s.locations, s.candidates = s.locations[:0], s.candidates[:0]
	byTurns := !how.byLoad && settings.Routing == ByRoundRobin
	// A request has one retry after a failure, which must not go to another replica that is known to fail.
	skipSick := len(l.tried) > 0 && slices.ContainsFunc(endpoints, func(e *Endpoint) bool { return l.allows(e) && !e.Replica.fails() })
	mayPrefer, anyBusy := how.sticky && (how.prompt != nil || l.session != 0), false
	for _, e := range endpoints {
		if !l.allows(e) || skipSick && e.Replica.fails() {
			continue
		}
		busy, first := l.mustWaitFor(e.Replica, now), len(s.locations)
		switch {
		case e.full(settings):
			full = true
		case busy && !mayPrefer:
			full = true
			e.Replica.limit.want()
		case how.prompt == nil:
			s.locations = append(s.locations, location{Endpoint: e})
			s.candidates = append(s.candidates, e.candidate(byTurns, now))
		default:
			s.addRanks(e, l.request.API, how, now)
		}
		for i := first; busy && i < len(s.locations); i++ {
			s.locations[i].busy, anyBusy = true, true
		}
	}
	if len(s.candidates) == 0 {
		return nil, full
	}
	if anyBusy {
		r.addWaitingWork(l)
	}
	if how.sticky && how.prompt != nil && l.turn != nil && !r.admitTurn(l.turn, now) {
		return nil, true
	}
	winner, policy := r.applyPolicy(l, how)
	if at, c := &s.locations[winner], &s.candidates[winner]; at.busy {
		if policy == bySession || s.worthWaitingFor(c) {
			l.preferred = preference{at.Replica, c.Uncached}
			at.Replica.limit.want()
			return nil, true
		}
		if !s.dropBusy() {
			return nil, true
		}
		winner, policy = r.applyPolicy(l, how)
	}
	if how.sticky {
		r.keepSession(l.session, &s.locations[winner], now)
	}
	r.decisions.chose(l.request, how, s, winner)
	return l.reserve(&s.locations[winner], s.candidates[winner], policy, now), false
}

// candidate describes a whole replica. Round-robin takes no notice of its verdict, except while it returns from an ejection.
func (e *Endpoint) candidate(byTurns bool, now time.Time) Candidate {
	share, load := e.Replica.handicap(now)
	if byTurns {
		share = e.Replica.recoveryShare(now)
	}
	return Candidate{ID: e.id, Weight: e.Weight * share, Load: e.Replica.Work().load() + load}
}

// rankStride keeps the candidate IDs of different ranks apart.
const rankStride = 1024

// addRanks makes each data-parallel rank a candidate, since each has a cache of its own.
func (s *scratch) addRanks(e *Endpoint, api inference.API, how selection, now time.Time) {
	whole, ranks := e.candidate(false, now), e.Replica.cacheOrDefault().ranks
	if len(ranks) > 1 && !e.Engine.Kind.PinsRank(api) {
		s.addUnpinned(e, whole, ranks, how, now)
		return
	}
	// Load that is on no known rank is taken to be spread evenly.
	spread := 0
	if len(ranks) > 1 {
		_, load := e.Replica.handicap(now)
		spread = (e.Replica.unranked + load + len(ranks) - 1) / len(ranks)
	}
	for _, rank := range ranks {
		m := how.prompt.matchOn(e, rank, now)
		cached := how.prompt.creditedTokens(m, rank)
		c := Candidate{
			ID: e.id + rank.number*rankStride, Weight: whole.Weight, Load: whole.Load,
			Cached: cached, Uncached: max(how.prompt.tokens-cached, 0),
			Queued: rank.backlog.Queued(now) + rank.peers.Queued, Active: rank.active + rank.peers.Active, Capacity: rank.cache.tokens,
		}
		if len(ranks) > 1 {
			c.Load = rank.requests + rank.peers.Requests + spread
		}
		if how.maxUncached == 0 || c.Uncached <= how.maxUncached {
			s.locations = append(s.locations, location{Endpoint: e, rank: rank, match: m})
			s.candidates = append(s.candidates, c)
		}
	}
}

// addUnpinned adds a replica whose engine will choose the rank itself. It costs what
// its average rank would with nothing cached, and the request is booked to no rank.
func (s *scratch) addUnpinned(e *Endpoint, c Candidate, ranks []*rankCache, how selection, now time.Time) {
	if how.maxUncached > 0 {
		return
	}
	for _, rank := range ranks {
		c.Queued += rank.backlog.Queued(now) + rank.peers.Queued
		c.Active += rank.active + rank.peers.Active
	}
	n := len(ranks)
	c.Load, c.Queued, c.Active = (c.Load+n-1)/n, c.Queued/n, c.Active/n
	c.Uncached, c.Capacity = how.prompt.tokens, ranks[0].cache.tokens
	s.locations = append(s.locations, location{Endpoint: e})
	s.candidates = append(s.candidates, c)
}

// applyPolicy returns the index of the winning candidate, and the name of the policy that chose it.
func (r *Router) applyPolicy(l *Lease, how selection) (winner int, policy string) {
	s := &r.scratch
	if how.sticky {
		if winner = r.sessions.find(l.session, s); winner >= 0 {
			return winner, bySession
		}
	}
	model := r.policiesFor(l.model)
	switch {
	case how.byLoad:
		return model.leastLoad.Pick(s.candidates), ByLeastLoad
	case how.prompt != nil:
		winner = model.byCache.Pick(s.candidates)
		if s.locations[winner].rank == nil {
			return winner, ByLeastLoad
		}
		return winner, s.locations[winner].match.kind()
	case l.only != nil || l.searching:
		return 0, byResponse
	case r.settings.Load().Routing == ByRoundRobin:
		return model.roundRobin.Pick(s.candidates), ByRoundRobin
	default:
		return model.leastLoad.Pick(s.candidates), ByLeastLoad
	}
}
