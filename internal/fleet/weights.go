package fleet

import (
	"context"

	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/routing"
)

// engineChanged reports whether a ready replica must be asked about itself again. Its weights may be
// replaced in place, and another engine may take over its address without a check failing in between.
func (r *Replica) engineChanged(ctx context.Context, client engine.Client, listing engine.Listing) bool {
	r.fleet.mu.Lock()
	known := r.info
	r.fleet.mu.Unlock()
	kind, model := listing.Kind, listing.Models[0]
	return kind != known.Kind || client.WeightsChanged(ctx, kind, model, known.Weights) ||
		r.Role != "" && client.LayoutChanged(ctx, kind, model, known.Layout)
}

// WeightsChanged implements routing.WeightsMonitor.
func (r *Replica) WeightsChanged(ctx context.Context, known *routing.EngineInfo) bool {
	client := r.Client()
	listing, err := client.Models(ctx)
	return err == nil && client.WeightsChanged(ctx, known.Kind, listing.Models[0], known.Weights)
}
