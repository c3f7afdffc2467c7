package dispatch

import (
	"net/http"
	"slices"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/openai"
)

// placement is where an attempt goes: one seat, or a decoder's and a prefill's.
type placement struct {
	main, prefill seat
	local         string // why a decoder has no prefill
}

// checkSplit notes which of a pool's protocols cannot split the request, and refuses it if nothing else can serve it.
func (x *Exchange) checkSplit(pool *fleet.Pool) *openai.Error {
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
	return openai.Errorf(http.StatusBadRequest, "cannot_disaggregate", "This model is served by separate prefill and decode engines, and %s.", why)
}

func (c *claim) splits(decoder fleet.Member) bool {
	return !slices.Contains(c.unsplittable, decoder.Facts.Protocol)
}

// placePair seats a request in a pool that has decoders. It takes both seats or neither, so that no
// prefill is done for which there is no decoder. The caller holds d.mu.
func (d *Dispatcher) placePair(c *claim, pool *fleet.Pool, now time.Time) (p placement, full bool) {
	settings := d.settings.Load()
	if settings.LocalPrefill > 0 && c.survey != nil {
		whole := d.filter(pool.Ready, func(m fleet.Member) bool { return m.Role != "" && m.Facts.Protocol.Traits().ServesWhole })
		if p.main, _ = d.choose(c, whole, choice{survey: c.survey, maxUncached: settings.LocalPrefill, role: config.Decode}, now); p.main.replica != nil {
			p.local = localCached
			return p, false
		}
	}
	usable := func(prefill fleet.Member) bool {
		return !slices.Contains(c.tried, prefill.Replica) && (c.prefill == nil || c.prefill == prefill.Replica)
	}
	hasRoom := func(prefill fleet.Member) bool { return usable(prefill) && prefill.InFlight() < settings.MaxInFlight }
	mains := d.filter(pool.Ready, func(m fleet.Member) bool {
		if m.Role == "" || !c.splits(m) || slices.Contains(c.tried, m.Replica) {
			return m.Role == "" && c.prefill == nil
		}
		ready := slices.ContainsFunc(m.Partners, hasRoom)
		full = full || !ready && slices.ContainsFunc(m.Partners, usable)
		return ready
	})
	how := choice{byLoad: true, role: config.Decode}
	if settings.LocalPrefill > 0 {
		how.survey = c.survey // So that the decoder is known to hold this prompt next time.
	}
	var mainsFull bool
	if p.main, mainsFull = d.choose(c, mains, how, now); p.main.replica != nil {
		if p.main.replica.Role == config.Decode {
			prefills := d.filter(p.main.partners, usable)
			p.prefill, _ = d.choose(c, prefills, choice{survey: c.policySurvey(settings), sticky: true, role: config.Prefill}, now)
		}
		return p, false
	}
	if full || mainsFull || c.prefill != nil {
		return p, full || mainsFull
	}
	p.main, full = d.choose(c, d.filter(pool.Ready, func(m fleet.Member) bool { return m.Alone }), how, now)
	if p.local = localNoPrefill; p.main.replica != nil && slices.Contains(c.unsplittable, p.main.facts.Protocol) {
		p.local = localUnsupported
	}
	return p, full
}

// filter's result is valid until its next call.
func (d *Dispatcher) filter(members []fleet.Member, keep func(fleet.Member) bool) []fleet.Member {
	d.members = d.members[:0]
	for _, m := range members {
		if keep(m) {
			d.members = append(d.members, m)
		}
	}
	return d.members
}
