package dispatch

import (
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/routing"
)

// Bounds of one decision. It keeps the winner and its closest rivals, and the last attempts.
const (
	maxRivals   = 6 // of a pair, half for each role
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
	rivals           [maxRivals]rival // of the last attempt, each winner before its own
	attempts         [maxAttempts]attempt
	nRivals, nPlaced int
	fresh            bool // the next choice starts a new attempt's rivals
}

type rival struct {
	name                                   string
	fallback                               string
	role                                   config.Role
	cost, weight                           float32
	cached, uncached, queued, load, active int32
	rank                                   int16 // -1 if there is no choice
	matched, exact                         bool
}

type attempt struct {
	replica, prefill, policy, failure string
	at                                time.Duration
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
	if x.claim.decision != 0 || len(d.ring) == 0 || x.probed != nil {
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

func (d *decisions) placing(ref decisionRef) {
	if entry := d.get(ref); entry != nil {
		entry.fresh = true
	}
}

func (d *decisions) placed(ref decisionRef, p *placement, now time.Time) {
	entry := d.get(ref)
	if entry == nil {
		return
	}
	a := attempt{replica: p.main.replica.Name, policy: p.main.policy, at: now.Sub(entry.record.Arrived)}
	if p.prefill.replica != nil {
		a.prefill, a.policy = p.prefill.replica.Name, p.prefill.policy
	}
	entry.attempts[entry.nPlaced%maxAttempts] = a
	entry.nPlaced++
	entry.tokens = max(p.main.tokens, p.prefill.tokens)
}

func (d *decisions) chose(ref decisionRef, how choice, offers []offer, candidates []routing.Candidate, winner int) {
	entry := d.get(ref)
	if entry == nil {
		return
	}
	if entry.fresh {
		entry.fresh, entry.nRivals, entry.offered = false, 0, 0
	}
	room := maxRivals - 1
	if how.role != "" {
		room = maxRivals/2 - 1
	}
	costOf := func(i int) float32 {
		if how.survey == nil || how.byLoad {
			return float32(float64(candidates[i].Load) / candidates[i].Weight)
		}
		return float32(routing.Cost(candidates[i]))
	}
	entry.rivals[entry.nRivals] = newRival(offers[winner], candidates[winner], costOf(winner))
	others := entry.rivals[entry.nRivals+1:][:0]
	for i, o := range offers {
		cost, at := costOf(i), len(others)
		for at > 0 && cost < others[at-1].cost {
			at--
		}
		if i != winner && at < room {
			others = slices.Insert(others[:min(len(others), room-1)], at, newRival(o, candidates[i], cost))
		}
	}
	entry.nRivals += 1 + len(others)
	entry.offered += len(offers)
}

func newRival(o offer, c routing.Candidate, cost float32) rival {
	r := rival{
		name: o.Name, role: o.Role, fallback: o.match.fallback, cost: cost, weight: float32(c.Weight), rank: -1,
		cached: int32(c.Cached), uncached: int32(c.Uncached), queued: int32(c.Queued), load: int32(c.Load), active: int32(c.Active),
		matched: o.target != nil, exact: o.target != nil && o.match.chain != byText,
	}
	if o.target != nil && len(o.target.site.targets) > 1 {
		r.rank = int16(o.target.rank)
	}
	return r
}
