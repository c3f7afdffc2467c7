package dispatch

import (
	"slices"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/pd"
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
	length int // in tokens, if some replica is too small for it
	// likelyLength lacks the margin of an estimate. It counts once no replica with room for that margin is left.
	likelyLength int
	// searching is for a stored response whose holder is unknown, and may be draining.
	searching bool

	// split is set for a generation in a pool that has decoders.
	split        bool
	unsplittable []pd.Protocol
	prefill      *fleet.Replica // if set, this prefill alone
	shunned      *fleet.Replica // may have caused the last failure: used only if there is no other

	survey   *survey // nil unless caches count
	session  uint64  // 0 for none
	decision decisionRef
}

func (c *claim) choosy() bool {
	return c.holder != nil || c.searching || c.prefill != nil || len(c.tried) > 0 || c.length > 0
}

func (c *claim) allows(m *fleet.Member) bool {
	return m.Fits(c.length) && !slices.Contains(c.tried, m.Replica)
}

// offer is a place where a request could go.
type offer struct {
	fleet.Member
	target *target // nil unless caches count
	match  match
}

// choice says how one seat is picked.
type choice struct {
	survey      *survey // nil unless caches count
	byLoad      bool    // whatever the policy
	sticky      bool    // a session stays where it was
	maxUncached int     // if over 0, leaves out the offers with more to prefill
	role        config.Role
}

// place picks seats and counts the request against them. With none, full tells "all are at their
// cap" from "there is none". The caller holds d.mu.
func (d *Dispatcher) place(c *claim, now time.Time) (p placement, full bool) {
	view := d.fleet.View()
	d.decisions.placing(c.decision)
	if pool := view.PoolOf(c.model); c.split && pool != nil {
		p, full = d.placePair(c, pool, now)
	} else {
		p.main, full = d.choose(c, c.members(view), choice{survey: c.policySurvey(d.settings.Load()), sticky: true}, now)
	}
	if p.main.replica != nil {
		d.decisions.placed(c.decision, &p, now)
	} else if !full && c.length > c.likelyLength {
		c.length = c.likelyLength
		return d.place(c, now)
	}
	return p, full
}

// policySurvey returns the survey unless it was made only to find a decoder that holds the prompt.
func (c *claim) policySurvey(s *Settings) *survey {
	if !s.cachesCount() {
		return nil
	}
	return c.survey
}

// rankStride keeps the candidate IDs of different ranks apart.
const rankStride = 1024

func (d *Dispatcher) choose(c *claim, members []fleet.Member, how choice, now time.Time) (s seat, full bool) {
	settings := d.settings.Load()
	d.candidates, d.offers = d.candidates[:0], d.offers[:0]
	for _, member := range members {
		switch {
		case !c.allows(&member):
		case member.Full(settings.MaxInFlight):
			full = true
		case how.survey == nil:
			d.offers = append(d.offers, offer{Member: member})
			d.candidates = append(d.candidates, routing.Candidate{ID: member.ID, Weight: member.Weight, Load: member.Load(now)})
		default:
			d.offerRanks(member, how, now)
		}
	}
	if len(d.offers) == 0 {
		return seat{}, full
	}
	winner, policy := d.pick(c, how, settings.Routing)
	if how.sticky {
		d.settleSession(c.session, placeOf(d.offers[winner]), now)
	}
	d.decisions.chose(c.decision, how, d.offers, d.candidates, winner)
	return d.seat(how.survey, winner, policy, now), false
}

func (d *Dispatcher) offerRanks(member fleet.Member, how choice, now time.Time) {
	s, load, ranks := how.survey, member.Load(now), d.siteOf(member.Replica).targets
	for rank, t := range ranks {
		o := offer{Member: member, target: t, match: s.matchOn(t)}
		cached := s.cachedTokens(o.match)
		c := routing.Candidate{
			ID: member.ID + rank*rankStride, Weight: member.Weight, Load: load, Cached: cached, Uncached: max(s.tokens-cached, 0),
			Queued: t.backlog.Queued(now) + t.peers.Queued, Active: t.active + t.peers.Active, Capacity: t.capacity,
		}
		if len(ranks) > 1 {
			c.Load += t.load + t.peers.Requests - member.InFlight() - member.PeerInFlight() // The rank's own, and the replica's penalty.
		}
		if how.maxUncached == 0 || c.Uncached <= how.maxUncached {
			d.offers, d.candidates = append(d.offers, o), append(d.candidates, c)
		}
	}
}

// pick returns the index of the winning offer, and the policy that really chose it.
func (d *Dispatcher) pick(c *claim, how choice, configured string) (winner int, policy string) {
	if how.sticky {
		if winner = d.sessions.stay(c.session, d.offers, d.candidates); winner >= 0 {
			return winner, policySession
		}
	}
	l := d.lane(c.model)
	switch {
	case how.byLoad:
		return l.byLoad.Pick(d.candidates), policyLoad
	case how.survey != nil:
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
		return view.Healthy(c.holder)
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
	members := c.members(view)
	if pool := view.PoolOf(c.model); c.split && pool != nil && replica.Role == config.Prefill {
		members = pool.Prefills
	}
	return slices.ContainsFunc(members, func(m fleet.Member) bool { return m.Replica == replica && c.allows(&m) })
}
