package fleet

import (
	"cmp"

	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/routing"
)

// endpoint describes r to the router. The caller holds fleet.mu.
func (r *Replica) endpoint() routing.Endpoint {
	e := routing.Endpoint{Replica: r.Routed, Removed: r.leaving, Weight: r.weight, Engine: r.info, MaxContext: r.listing.ContextLength()}
	e.Draining = r.notServing || r.fleet.edits.drained(r.Name)
	e.Moving, e.Terminating = r.moving, r.terminating
	for _, model := range r.listing.Models {
		e.Models = append(e.Models, routing.Model{
			ID: model.ID, Adapter: model.Parent != "", OnDemand: r.fleet.finder.onDemand[model.ID], Source: model.Root, Entry: model.Entry,
		})
	}
	switch {
	case r.state == Ready:
		e.Health = routing.Healthy
	case !r.checked:
		e.Health = routing.Unchecked
	case r.sick == routing.Slow || r.sick == routing.Busy:
		e.Health = routing.Lagging
	case r.overloaded:
		e.Health = routing.Overloaded
	default:
		e.Health = routing.Unhealthy
	}
	if r.limits != nil {
		// A replica whose context was not measured is held to the length that it was started with.
		e.MaxContext = cmp.Or(r.limits.Context, r.settings.Int(engine.ContextLength), e.MaxContext)
		e.ContextMeasured = r.limits.Context > 0
		e.MaxInFlight = r.limits.InFlight
	}
	return e
}

// renewDrain notes whether r is kept from new requests, once the router has its endpoint. The caller holds fleet.mu.
func (r *Replica) renewDrain() {
	draining := r.terminating && !r.fleet.router.StillServes(r.Routed) || r.fleet.edits.drained(r.Name)
	if r.draining != draining && !r.leaving {
		r.draining = draining
		r.fleet.log.Info("replica drain changed", "replica", r.Name, "draining", draining, "terminating", r.terminating)
	}
}
