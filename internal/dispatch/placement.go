package dispatch

import (
	"slices"
	"time"

	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/routing"
)

// The names of policies, in settings and in records.
const (
	policyExact    = "exact"
	policyPrefix   = "prefix"
	policyRR       = "rr"
	policyLoad     = "least-load"
	policyResponse = "response"
	policySession  = "session"
)

// claim says which replicas may serve a request, and what there is to choose by.
type claim struct {
	model  string         // empty for any
	holder *fleet.Replica // if set, this one alone
	tried  []*fleet.Replica
	// searching is for a stored response whose holder is unknown, and may be draining.
	searching bool

	survey   *survey // nil unless caches count
	session  uint64  // 0 for none
	decision decisionRef
}

func (c *claim) choosy() bool { return c.holder != nil || c.searching || len(c.tried) > 0 }

// offer is a place where a request could go.
type offer struct {
	replica *fleet.Replica
	target  *target // nil unless caches count
	match   match
}

// place picks a replica and counts the request against it. With none, full tells "all are at their
// cap" from "there is none". The caller holds d.mu.
func (d *Dispatcher) place(c *claim, now time.Time) (s seat, full bool) {
	settings := d.settings.Load()
	d.candidates, d.offers = d.candidates[:0], d.offers[:0]
	id := 0 // A position in the pool, which stands until the fleet changes.
	for _, member := range c.members(d.fleet.View()) {
		ranks := []*target{nil}
		if c.survey != nil {
			ranks = d.siteOf(member.Replica).targets
		}
		switch id += len(ranks); {
		case slices.Contains(c.tried, member.Replica):
		case member.InFlight() >= settings.MaxInFlight:
			full = true
		default:
			d.addOffers(c.survey, member, ranks, id-len(ranks), now)
		}
	}
	if len(d.offers) == 0 {
		return seat{}, full
	}
	winner, policy := d.pick(c, settings.Routing)
	s = d.seat(c, winner, policy, now)
	d.decisions.placed(c.decision, &s, d.offers, d.candidates, winner, now)
	return s, false
}

func (d *Dispatcher) addOffers(s *survey, member fleet.Member, ranks []*target, firstID int, now time.Time) {
	load := member.Load(now)
	for rank, t := range ranks {
		o := offer{replica: member.Replica, target: t}
		c := routing.Candidate{ID: firstID + rank, Weight: member.Weight, Load: load}
		if t != nil {
			o.match = s.matchOn(t)
			c.Cached = s.cachedTokens(o.match)
			c.Uncached, c.Queued, c.Active, c.Capacity = max(s.tokens-c.Cached, 0), t.backlog.Queued(now), t.active, t.capacity
			if len(ranks) > 1 {
				c.Load += t.load - member.InFlight() // The rank's own, and the replica's penalty.
			}
		}
		d.offers, d.candidates = append(d.offers, o), append(d.candidates, c)
	}
}

// pick returns the index of the winning offer, and the policy that really chose it.
func (d *Dispatcher) pick(c *claim, configured string) (winner int, policy string) {
	if winner = d.sessions.stay(c.session, d.offers, d.candidates); winner >= 0 {
		return winner, policySession
	}
	l := d.lane(c.model)
	switch {
	case c.survey != nil:
		if winner = l.byCost.Pick(d.candidates); d.offers[winner].match.chain == byText {
			return winner, policyPrefix
		}
		return winner, policyExact
	case c.holder != nil || c.searching:
		return 0, policyResponse
	case configured == policyRR:
		return l.inTurn.Pick(d.candidates), policyRR
	default:
		return l.byLoad.Pick(d.candidates), policyLoad
	}
}

func (c *claim) members(view *fleet.View) []fleet.Member {
	if c.holder != nil {
		// A draining holder still counts: no other replica can answer.
		if view.Answering(c.holder) {
			return []fleet.Member{{Replica: c.holder, Weight: 1}}
		}
		return nil
	}
	switch pool := view.PoolOf(c.model); {
	case pool == nil:
		return nil
	case c.searching:
		return pool.Healthy
	default:
		return pool.Ready
	}
}

func (c *claim) accepts(view *fleet.View, replica *fleet.Replica) bool {
	return !slices.Contains(c.tried, replica) &&
		slices.ContainsFunc(c.members(view), func(m fleet.Member) bool { return m.Replica == replica })
}
