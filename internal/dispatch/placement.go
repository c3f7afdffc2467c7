package dispatch

import (
	"slices"
	"time"

	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/routing"
)

// claim says which replicas may serve a request.
type claim struct {
	model  string         // empty for any
	holder *fleet.Replica // if set, this one alone
	tried  []*fleet.Replica
	// searching is for a stored response whose holder is unknown, and may be draining.
	searching bool
}

func (c *claim) choosy() bool { return c.holder != nil || c.searching || len(c.tried) > 0 }

// place picks a replica and counts the request against it. With none, full tells "all are at their
// cap" from "there is none". The caller holds d.mu.
func (d *Dispatcher) place(c *claim, now time.Time) (replica *fleet.Replica, full bool) {
	limit := d.settings.Load().MaxInFlight
	d.candidates, d.replicas = d.candidates[:0], d.replicas[:0]
	for _, member := range c.members(d.fleet.View()) {
		switch {
		case slices.Contains(c.tried, member.Replica):
		case member.InFlight() >= limit:
			full = true
		default:
			d.replicas = append(d.replicas, member.Replica)
			d.candidates = append(d.candidates, routing.Candidate{ID: member.ID, Weight: member.Weight, Load: member.Load(now)})
		}
	}
	if len(d.replicas) == 0 {
		return nil, full
	}
	replica = d.replicas[d.lane(c.model).policy.Pick(d.candidates)]
	replica.Acquire()
	return replica, false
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
