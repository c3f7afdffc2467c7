package fleet

import (
	"cmp"

	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/routing"
)

// endpoint describes r to the router. The caller holds fleet.mu.
func (r *Replica) endpoint() routing.Endpoint {
	e := routing.Endpoint{Replica: r.Routed, Draining: r.draining, Removed: r.leaving, Weight: r.weight, Engine: r.info}
	for _, model := range r.listing.Models {
		e.Models = append(e.Models, routing.Model{ID: model.ID, Adapter: model.Parent != "", Entry: model.Entry})
	}
	switch {
	case r.state == Ready:
		e.Health = routing.Healthy
	case !r.checked:
		e.Health = routing.Unchecked
	case r.overloaded:
		e.Health = routing.Overloaded
	default:
		e.Health = routing.Unhealthy
	}
	if r.limits != nil {
		// A replica whose context was not measured is held to the length that it was started with.
		e.MaxContext = cmp.Or(r.limits.Context, r.settings.Int(engine.ContextLength))
		e.ContextMeasured = r.limits.Context > 0
		e.MaxInFlight = r.limits.InFlight
	}
	return e
}

// renewDrain works out whether r takes new requests. The caller holds fleet.mu.
func (r *Replica) renewDrain() {
	draining := r.terminating || r.fleet.edits.drained(r.Name)
	if r.draining != draining {
		r.draining = draining
		r.fleet.log.Info("replica drain changed", "replica", r.Name, "draining", draining, "terminating", r.terminating)
	}
}
