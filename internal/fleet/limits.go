package fleet

import (
	"cmp"
	"reflect"

	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/fleet/capacity"
)

// Full reports whether m is at its measured limit of requests, or at the router's own. Other routers'
// requests count too, but never keep this one from its share: a busy router refills each seat that it frees.
func (m *Member) Full(maxInFlight int) bool {
	limit, own := min(cmp.Or(m.maxInFlight, maxInFlight), maxInFlight), m.InFlight()
	return own >= limit || own+m.PeerInFlight() >= limit && own >= max(limit/(m.fleet.Peers()+1), 1)
}

// Fits reports whether m takes a request of that many tokens.
func (m *Member) Fits(tokens int) bool { return m.Context == 0 || tokens <= m.Context }

// renewLimits matches r with the measured results, and logs a change. The caller holds fleet.mu.
func (r *Replica) renewLimits() {
	book := r.fleet.Settings().Capacity
	if book == nil || r.settings == nil {
		r.limits = nil
		return
	}
	model := r.listing.Models[0]
	limits := book.For(capacity.Replica{
		URL: r.Root, Role: r.Role, Engine: string(r.listing.Kind), Version: r.version, Model: model.ID, Source: model.Root, Settings: r.settings,
	})
	if reflect.DeepEqual(r.limits, &limits) {
		return
	}
	r.limits = &limits
	for _, refusal := range limits.Refused {
		r.fleet.log.Warn("capacity result refused", "replica", r.Name, "reason", refusal)
	}
	if limits.Context+limits.InFlight > 0 {
		r.fleet.log.Info("capacity applied", "replica", r.Name, "context", limits.Context, "in_flight", limits.InFlight)
	}
}

func (r *Replica) member() Member {
	m := Member{Replica: r, Weight: r.weight, Facts: r.facts}
	if r.limits != nil {
		// Beside measured replicas, an unmeasured one is taken at its word.
		m.Context, m.maxInFlight = cmp.Or(r.limits.Context, r.settings.Int(engine.ContextLength)), r.limits.InFlight
	}
	return m
}

// bound notes the least and the greatest length that the pool takes, if any member's was measured.
func (p *Pool) bound() {
	measured, least, greatest := false, 0, 0
	for _, role := range [][]Member{p.Ready, p.Prefills} {
		longest := 0
		for i, m := range role {
			measured = measured || m.limits != nil && m.limits.Context > 0
			if m.Context > 0 {
				least = min(cmp.Or(least, m.Context), m.Context)
			}
			if i == 0 || longest > 0 && (m.Context == 0 || m.Context > longest) {
				longest = m.Context
			}
		}
		if longest > 0 {
			greatest = min(cmp.Or(greatest, longest), longest) // It must fit in both roles.
		}
	}
	if measured {
		p.ShortestContext, p.LongestContext = least, greatest
	}
}
