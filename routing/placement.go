package routing

import "time"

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
	if pool := v.pool(l.model); l.split && pool != nil {
		p, full = r.placePair(l, pool, now)
	} else {
		p.target, full = r.choose(l, l.endpoints(v), selection{prompt: l.promptForPolicy(), sticky: true}, now)
	}
	if l.prompt != nil {
		l.prompt.stale = true // Any later placement follows a wait or a failed attempt.
	}
	if p.target != nil {
		r.decisions.placed(l.request, p, now)
	} else if !full && l.length > l.likelyLength {
		l.length = l.likelyLength
		return r.place(l, now)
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
	for _, e := range endpoints {
		switch {
		case !l.allows(e):
		case e.full(settings):
			full = true
		case how.prompt == nil:
			s.locations = append(s.locations, location{Endpoint: e})
			s.candidates = append(s.candidates, Candidate{ID: e.id, Weight: e.Weight, Load: e.Replica.load(now)})
		default:
			s.addRanks(e, how, now)
		}
	}
	if len(s.candidates) == 0 {
		return nil, full
	}
	winner, policy := r.applyPolicy(l, how)
	if how.sticky {
		r.keepSession(l.session, &s.locations[winner], now)
	}
	r.decisions.chose(l.request, how, s, winner)
	return l.reserve(&s.locations[winner], s.candidates[winner], policy, now), false
}

// rankStride keeps the candidate IDs of different ranks apart.
const rankStride = 1024

// addRanks makes each data-parallel rank a candidate, since each has a cache of its own.
func (s *scratch) addRanks(e *Endpoint, how selection, now time.Time) {
	replica := e.Replica
	ranks := replica.cacheOrDefault().ranks
	for _, rank := range ranks {
		m := how.prompt.matchOn(e, rank, now)
		cached := how.prompt.cachedTokens(m, m.length)
		c := Candidate{
			ID: e.id + rank.number*rankStride, Weight: e.Weight, Load: replica.load(now),
			Cached: cached, Uncached: max(how.prompt.tokens-cached, 0),
			Queued: rank.backlog.Queued(now) + rank.peers.Queued, Active: rank.active + rank.peers.Active, Capacity: rank.cache.tokens,
		}
		if len(ranks) > 1 {
			c.Load = rank.requests + rank.peers.Requests + replica.penalty(now)
		}
		if how.maxUncached == 0 || c.Uncached <= how.maxUncached {
			s.locations = append(s.locations, location{e, rank, m})
			s.candidates = append(s.candidates, c)
		}
	}
}

// applyPolicy returns the index of the winning candidate, and the name of the policy that chose it.
func (r *Router) applyPolicy(l *Lease, how selection) (winner int, policy string) {
	s := &r.scratch
	if how.sticky {
		if winner = r.sessions.find(l.session, s); winner >= 0 {
			return winner, bySession
		}
	}
	model := r.modelQueue(l.model)
	switch {
	case how.byLoad:
		return model.leastLoad.Pick(s.candidates), ByLeastLoad
	case how.prompt != nil:
		winner = model.byCache.Pick(s.candidates)
		return winner, s.locations[winner].match.kind()
	case l.only != nil || l.searching:
		return 0, byResponse
	case r.settings.Load().Routing == ByRoundRobin:
		return model.roundRobin.Pick(s.candidates), ByRoundRobin
	default:
		return model.leastLoad.Pick(s.candidates), ByLeastLoad
	}
}
