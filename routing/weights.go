package routing

import (
	"context"
	"slices"

	"github.com/warmgate/warmgate/pd"
)

// A WeightsMonitor is a [Monitor] that can ask its engine between health checks.
type WeightsMonitor interface {
	// WeightsChanged reports whether the engine is seen to have other weights than known says.
	WeightsChanged(ctx context.Context, known *EngineInfo) bool
}

// WeightsChanged reports whether the leg's engine no longer has the weights for which it was picked.
// An update in place aborts an engine's answers, so they move just when the last health check is most likely out of date.
func (res *Reservation) WeightsChanged(ctx context.Context) bool {
	monitor, ok := res.Replica.Monitor.(WeightsMonitor)
	ctx, cancel := context.WithTimeout(ctx, recheckWait)
	defer cancel()
	if !ok || !monitor.WeightsChanged(ctx, res.Engine) {
		return false
	}
	res.Replica.Monitor.CheckSoon()
	return true
}

// generatesLike reports whether another replica would go on with this one's answers as it would itself. The adapter may be empty.
func (e *Endpoint) generatesLike(other *Endpoint, adapter string) bool {
	same := e.Engine.Kind == other.Engine.Kind && e.Models[0].ID == other.Models[0].ID && e.Engine.Weights.Same(&other.Engine.Weights)
	if !same || adapter == "" {
		return same
	}
	ours, theirs := e.sourceOf(adapter), other.sourceOf(adapter)
	return ours == theirs || new(pd.WeightsAt(ours)).Same(new(pd.WeightsAt(theirs)))
}

func (e *Endpoint) sourceOf(adapter string) string {
	if i := slices.IndexFunc(e.Models, func(m Model) bool { return m.ID == adapter }); i >= 0 {
		return e.Models[i].Source
	}
	return ""
}

// adapterName is empty unless the model is an adapter.
func (c *constraints) adapterName() string {
	if c.adapter {
		return c.model
	}
	return ""
}

// keptItsWeights reports whether the replica is not known to have been given other weights since this was its endpoint.
func (e *Endpoint) keptItsWeights(v *view) bool {
	now := v.healthy[e.Replica]
	return now == nil || now[0].Engine.Weights.Unread || e.Engine.Weights.Same(&now[0].Engine.Weights)
}
