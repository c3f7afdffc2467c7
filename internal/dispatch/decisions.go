package dispatch

import (
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/warmgate/warmgate/routing"
)

// Bounds of one decision. It keeps the winner and its closest rivals, and the last attempts.
const (
	maxRivals   = 6
	maxAttempts = 4
)

// decisions is a ring of what was decided for the latest requests. It is guarded by Dispatcher.mu,
// which a request takes anyway. It holds no prompt text.
type decisions struct {
	ring  []decision
	count uint64
}

// decisionRef names a request's decision for as long as the ring holds it. Zero names none.
type decisionRef uint64

type decision struct {
	ref      decisionRef
	clientID uint64 // a hash
	route    string
	record   Record
	ended    bool

	tokens, offered  int
	rivals           [maxRivals]rival // of the last attempt, the winner first
	attempts         [maxAttempts]attempt
	nRivals, nPlaced int
}

type rival struct {
	name                                   string
	fallback                               string
	cost, weight                           float32
	cached, uncached, queued, load, active int32
	rank                                   int16 // -1 if there is no choice
	exact                                  bool
}

type attempt struct {
	replica, policy, failure string
	at                       time.Duration
}

func (d *decisions) get(ref decisionRef) *decision {
	if ref == 0 {
		return nil
	}
	if entry := &d.ring[uint64(ref)%uint64(len(d.ring))]; entry.ref == ref {
		return entry
	}
	return nil
}

// open starts a request's decision, unless it has one.
func (d *decisions) open(x *Exchange) {
	if x.claim.decision != 0 || len(d.ring) == 0 || x.probing {
		return
	}
	d.count++
	x.claim.decision = decisionRef(d.count)
	entry := &d.ring[d.count%uint64(len(d.ring))]
	entry.ref, entry.clientID, entry.route, entry.record = x.claim.decision, xxhash.Sum64(x.ClientID), x.RouteName(), x.Record
	entry.ended, entry.tokens, entry.offered, entry.nRivals, entry.nPlaced = false, 0, 0, 0, 0
}

func (d *decisions) close(x *Exchange) {
	d.open(x)
	if entry := d.get(x.claim.decision); entry != nil {
		entry.record, entry.ended = x.Record, true
	}
}

func (d *decisions) failed(ref decisionRef, cause string) {
	if entry := d.get(ref); entry != nil && entry.nPlaced > 0 {
		entry.attempts[(entry.nPlaced-1)%maxAttempts].failure = cause
	}
}

func (d *decisions) placed(ref decisionRef, s *seat, offers []offer, candidates []routing.Candidate, winner int, now time.Time) {
	entry := d.get(ref)
	if entry == nil {
		return
	}
	entry.attempts[entry.nPlaced%maxAttempts] = attempt{replica: s.replica.Name, policy: s.policy, at: now.Sub(entry.record.Arrived)}
	entry.nPlaced++
	entry.tokens, entry.offered = s.tokens, len(offers)

	entry.rivals[0] = newRival(offers[winner], candidates[winner], costOf(offers[winner], candidates[winner]))
	others := entry.rivals[1:1]
	for i, o := range offers {
		cost := costOf(o, candidates[i])
		at := len(others)
		for at > 0 && cost < others[at-1].cost {
			at--
		}
		if i != winner && at < maxRivals-1 {
			others = slices.Insert(others[:min(len(others), maxRivals-2)], at, newRival(o, candidates[i], cost))
		}
	}
	entry.nRivals = 1 + len(others)
}

func costOf(o offer, c routing.Candidate) float32 {
	if o.target == nil {
		return float32(float64(c.Load) / c.Weight)
	}
	return float32(routing.Cost(c))
}

func newRival(o offer, c routing.Candidate, cost float32) rival {
	r := rival{
		name: o.replica.Name, fallback: o.match.fallback, cost: cost, weight: float32(c.Weight), rank: -1,
		cached: int32(c.Cached), uncached: int32(c.Uncached), queued: int32(c.Queued), load: int32(c.Load), active: int32(c.Active),
		exact: o.target != nil && o.match.chain != byText,
	}
	if o.target != nil && len(o.target.site.targets) > 1 {
		r.rank = int16(o.target.rank)
	}
	return r
}
