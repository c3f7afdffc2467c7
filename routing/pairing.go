package routing

import (
	"net/http"
	"slices"
	"time"

	"github.com/warmgate/warmgate/inference"
)

// The values of [Record.LocalPrefill].
const (
	localCached      = "cached"
	localNoPrefill   = "no_prefill"
	localUnsupported = "unsupported_request"
	localNoHandoff   = "handoff_missing"
	localResponse    = "stored_response"
)

// resolveSplit notes which of a pool's protocols cannot split the request, and refuses it if nothing else can serve it.
func (c *constraints) resolveSplit(p *pool, request *Request) *inference.Error {
	c.split = request.API != inference.Other && p != nil && len(p.protocols) > 0
	if !c.split {
		return nil
	}
	var why error
	for _, protocol := range p.protocols {
		if err := protocol.Check(request.API, request.Body); err != nil {
			why = err
			c.unsplittable = append(c.unsplittable, protocol)
		}
	}
	canServe := func(e *Endpoint) bool { return e.Replica.Role == Converged || e.servesAlone || c.splitsOn(e) }
	if why == nil || slices.ContainsFunc(p.ready, canServe) {
		return nil
	}
	return cannotDisaggregate(why)
}

func cannotDisaggregate(why error) *inference.Error {
	return inference.Errorf(http.StatusBadRequest, "cannot_disaggregate", "This model is served by separate prefill and decode engines, and %s.", why)
}

func (c *constraints) splitsOn(decoder *Endpoint) bool {
	return !slices.Contains(c.unsplittable, decoder.Engine.Protocol)
}

// takesAnyPair reports whether every prefill and decoder of the model will do for the request.
func (c *constraints) takesAnyPair() bool {
	return c.split && len(c.unsplittable) == 0 && !c.narrowed()
}

// placePair places a request in a pool that has decoders. The policy picks where the prefill is done, on a prefill
// or a converged replica. Both replicas are reserved or neither, so that no prefill is done for which there is no
// decoder. The caller holds the lock.
func (r *Router) placePair(l *Lease, pool *pool, now time.Time) (p placement, full bool) {
	settings, s := r.settings.Load(), &r.scratch
	decoderByLoad := selection{byLoad: true, role: Decode}
	if settings.LocalPrefill > 0 && l.prompt != nil {
		decoderByLoad.prompt = l.prompt // The decoder is then known to hold this prompt next time.
		s.filter(pool.ready, func(e *Endpoint) bool { return e.Replica.Role == Decode && !e.needsPartner() })
		p.target, _ = r.choose(l, s.endpoints, selection{prompt: l.prompt, maxUncached: settings.LocalPrefill, role: Decode}, now)
		if p.target != nil {
			p.localPrefill = localCached
			return p, false
		}
	}

	hasRoom := func(e *Endpoint) bool {
		room := !e.full(settings)
		if room && e.Replica.Role == Decode && l.mustWaitFor(e.Replica, now) { // Another replica may be worth waiting for.
			room = false
			e.Replica.limit.want()
		}
		full = full || !room
		return room
	}
	decodesFor := func(prefill *Endpoint) func(*Endpoint) bool {
		return func(e *Endpoint) bool {
			return e.Replica.Role == Decode && l.allows(e) && l.splitsOn(e) && e.pairsWith(prefill) && hasRoom(e)
		}
	}
	s.filter(pool.ready, func(e *Endpoint) bool {
		return e.Replica.Role == Converged && l.onlyPrefill == nil && l.allows(e) && hasRoom(e)
	})
	for _, e := range pool.prefills {
		allowed := l.allows(e) && (l.onlyPrefill == nil || l.onlyPrefill == e.Replica)
		if allowed && slices.ContainsFunc(pool.ready, decodesFor(e)) && hasRoom(e) {
			s.endpoints = append(s.endpoints, e)
		}
	}
	first, busy := r.choose(l, l.withoutSuspects(s.endpoints, now), selection{prompt: l.promptForPolicy(), sticky: true, role: Prefill}, now)
	switch {
	case first != nil && first.Replica.Role == Converged:
		return placement{target: first}, false
	case first != nil:
		s.filter(pool.ready, decodesFor(first.Endpoint))
		p.target, _ = r.choose(l, l.withoutSuspects(s.endpoints, now), decoderByLoad, now)
		p.prefill = first
		return p, false
	case busy:
		return p, true
	case full || l.onlyPrefill != nil:
		return p, full
	}

	s.filter(pool.ready, func(e *Endpoint) bool { return e.servesAlone })
	p.target, full = r.choose(l, s.endpoints, decoderByLoad, now)
	p.localPrefill = localNoPrefill
	if p.target != nil && !l.splitsOn(p.target.Endpoint) {
		p.localPrefill = localUnsupported
	}
	return p, full
}

// filter sets s.endpoints to those that keep accepts.
func (s *scratch) filter(endpoints []*Endpoint, keep func(*Endpoint) bool) {
	s.endpoints = s.endpoints[:0]
	for _, e := range endpoints {
		if keep(e) {
			s.endpoints = append(s.endpoints, e)
		}
	}
}

// withoutSuspects deletes the endpoints that may fail the handoff, if that leaves any.
func (c *constraints) withoutSuspects(endpoints []*Endpoint, now time.Time) []*Endpoint {
	for _, suspect := range []func(*Endpoint) bool{
		func(e *Endpoint) bool { return e.Replica == c.avoided },
		func(e *Endpoint) bool { return e.Replica.suspect(now) },
	} {
		if slices.ContainsFunc(endpoints, func(e *Endpoint) bool { return !suspect(e) }) {
			endpoints = slices.DeleteFunc(endpoints, suspect)
		}
	}
	return endpoints
}
