package routing

import (
	"math"
	"slices"
)

// A replica is worth waiting for if it has at least minGain more of the prompt than another, and a quarter of what is left to prefill.
const minGain = 64

// preference names the busy replica that a waiting request would do best on. It is zero if any replica will do.
type preference struct {
	replica  *Replica
	uncached int
}

// waitingWork is a tenant's requests that prefer one replica.
type waitingWork struct{ requests, uncached int }

// prefer replaces the waiter's preference. The caller holds the lock, as for the rest of this file.
func (w *waiter) prefer(p preference) {
	w.share.countPreference(w.preferred, -1)
	w.preferred = p
	w.share.countPreference(p, +1)
}

func (s *share) countPreference(p preference, sign int) {
	if p.replica == nil {
		return
	}
	if s.preferred == nil {
		s.preferred = map[*Replica]waitingWork{}
	}
	work := s.preferred[p.replica]
	s.preferred[p.replica] = waitingWork{work.requests + sign, work.uncached + sign*p.uncached}
}

// addWaitingWork makes a busy replica dearer by the tenant's own requests that wait for it, as if they were in its engine.
// A hot prefix therefore spreads as it does with no limits. Other tenants' requests are left out, since they take turns with this one.
func (r *Router) addWaitingWork(l *Lease) {
	q := r.queues[r.queueName(l)]
	if q == nil || q.shares[l.request.Tenant] == nil {
		return
	}
	preferred, s := q.shares[l.request.Tenant].preferred, &r.scratch
	for i, at := range s.locations {
		if at.busy {
			work, ranks := preferred[at.Replica], max(len(at.Replica.ranks()), 1)
			s.candidates[i].Load += work.requests / ranks
			s.candidates[i].Queued += work.uncached / ranks
		}
	}
}

// worthWaitingFor reports whether a busy candidate has much more of the prompt
// than the best free one, or, if none is free, than the one that has the least.
func (s *scratch) worthWaitingFor(busy *Candidate) bool {
	least, bestFree := math.MaxInt, -1
	for i, c := range s.candidates {
		least = min(least, c.Cached)
		if !s.locations[i].busy {
			bestFree = max(bestFree, c.Cached)
		}
	}
	return busy.Cached-max(least, bestFree) >= max(minGain, busy.Uncached/4)
}

// dropBusy leaves the candidates that have room, and reports whether there is any.
func (s *scratch) dropBusy() bool {
	kept := 0
	for i, at := range s.locations {
		if at.busy {
			at.Replica.limit.want()
		} else {
			s.candidates[kept] = s.candidates[i]
			kept++
		}
	}
	s.candidates = s.candidates[:kept]
	s.locations = slices.DeleteFunc(s.locations, func(at location) bool { return at.busy })
	return kept > 0
}
