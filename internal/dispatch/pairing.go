package dispatch

import (
	"net/http"
	"slices"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
)

// placement is where an attempt goes: one seat, or a decoder's and a prefill's.
type placement struct {
	main, prefill seat
	local         string // why a decoder has no prefill
}

// checkSplit notes which of a pool's protocols cannot split the request, and refuses it if nothing else can serve it.
func (x *Exchange) checkSplit(pool *fleet.Pool) *inference.Error {
	c := &x.claim
	api, generates := splitAPIs[x.Route.API]
	if c.split = generates && pool != nil && len(pool.Protocols) > 0; !c.split {
		return nil
	}
	var why error
	for _, protocol := range pool.Protocols {
		if err := protocol.Check(api, x.View.Body); err != nil {
			why, c.unsplittable = err, append(c.unsplittable, protocol)
		}
	}
	servable := func(m fleet.Member) bool { return m.Role == "" || m.Alone || c.splits(m) }
	if why == nil || slices.ContainsFunc(pool.Ready, servable) {
		return nil
	}
	return cannotDisaggregate(why)
}

func cannotDisaggregate(why error) *inference.Error {
	return inference.Errorf(http.StatusBadRequest, "cannot_disaggregate", "This model is served by separate prefill and decode engines, and %s.", why)
}

func (c *claim) splits(decoder fleet.Member) bool {
	return !slices.Contains(c.unsplittable, decoder.Facts.Protocol)
}

func (c *claim) needsAnyPair() bool { return c.split && len(c.unsplittable) == 0 && !c.choosy() }

// placePair seats a request in a pool that has decoders. The policy picks where its prefill is done, on a prefill
// or a converged replica. It takes both seats or neither, so that no prefill is done for which there is no decoder.
// The caller holds d.mu.
func (d *Dispatcher) placePair(c *claim, pool *fleet.Pool, now time.Time) (p placement, full bool) {
	settings := d.settings.Load()
	byLoad := choice{byLoad: true, role: config.Decode}
	if settings.LocalPrefill > 0 && c.survey != nil {
		byLoad.survey = c.survey // So that the decoder is known to hold this prompt next time.
		d.members = appendIf(d.members[:0], pool.Ready, func(m *fleet.Member) bool { return m.Role != "" && m.Facts.Protocol.Traits().ServesWhole })
		if p.main, _ = d.choose(c, d.members, choice{survey: c.survey, maxUncached: settings.LocalPrefill, role: config.Decode}, now); p.main.replica != nil {
			p.local = localCached
			return p, false
		}
	}

	hasRoom := func(m *fleet.Member) bool {
		room := !m.Full(settings.MaxInFlight)
		full = full || !room
		return room
	}
	decodes := func(prefill, m *fleet.Member) bool {
		return m.Role == config.Decode && c.allows(m) && c.splits(*m) && fleet.Pairs(prefill, m) && hasRoom(m)
	}
	d.members = appendIf(d.members[:0], pool.Ready, func(m *fleet.Member) bool { return m.Role == "" && c.prefill == nil && c.allows(m) && hasRoom(m) })
	d.members = appendIf(d.members, pool.Prefills, func(prefill *fleet.Member) bool {
		for i := range pool.Ready {
			if c.allows(prefill) && (c.prefill == nil || c.prefill == prefill.Replica) && decodes(prefill, &pool.Ready[i]) {
				return hasRoom(prefill)
			}
		}
		return false
	})
	first, _ := d.choose(c, c.prefer(d.members, now), choice{survey: c.policySurvey(settings), sticky: true, role: config.Prefill}, now)
	switch {
	case first.replica != nil && first.replica.Role == "":
		return placement{main: first}, false
	case first.replica != nil:
		prefill := &fleet.Member{Facts: first.facts}
		d.members = appendIf(d.members[:0], pool.Ready, func(m *fleet.Member) bool { return decodes(prefill, m) })
		p.main, _ = d.choose(c, c.prefer(d.members, now), byLoad, now)
		p.prefill = first
		return p, false
	case full || c.prefill != nil:
		return p, full
	}

	d.members = appendIf(d.members[:0], pool.Ready, func(m *fleet.Member) bool { return m.Alone })
	p.main, full = d.choose(c, d.members, byLoad, now)
	p.local = localNoPrefill
	if p.main.replica != nil && slices.Contains(c.unsplittable, p.main.facts.Protocol) {
		p.local = localUnsupported
	}
	return p, full
}

// prefer takes out the members that may fail the handoff, if that leaves any.
func (c *claim) prefer(members []fleet.Member, now time.Time) []fleet.Member {
	for _, doubtful := range []func(fleet.Member) bool{
		func(m fleet.Member) bool { return m.Replica == c.shunned },
		func(m fleet.Member) bool { return m.Suspect(now) },
	} {
		if slices.ContainsFunc(members, func(m fleet.Member) bool { return !doubtful(m) }) {
			members = slices.DeleteFunc(members, doubtful)
		}
	}
	return members
}

func appendIf(kept, members []fleet.Member, keep func(*fleet.Member) bool) []fleet.Member {
	for i := range members {
		if keep(&members[i]) {
			kept = append(kept, members[i])
		}
	}
	return kept
}
