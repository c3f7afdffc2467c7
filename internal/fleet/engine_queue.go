package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/routing"
)

const (
	// The pause between two readings of a queue is five times what a reading took, within these limits, so that they cost the engine little.
	minReadingGap = 100 * time.Millisecond
	maxReadingGap = time.Second
	// maxFailedReadings in a row lift the replica's limit. The first must not, or all that waits would rush into the engine.
	maxFailedReadings = 3
)

// queueWatch reads an engine's queue when the router asks, which is often while requests wait for the replica.
type queueWatch struct {
	*Replica
	last     routing.EngineQueue
	failures int
	noCounts time.Time // until when the engine is taken to have none
}

func (r *Replica) watchQueue(ctx context.Context) {
	w, asks := queueWatch{Replica: r}, r.Routed.QueueAsks()
	for {
		select {
		case <-asks:
		case <-ctx.Done():
			return
		}
		began := time.Now()
		w.read(ctx)
		r.Routed.RecordQueue(w.last)
		pause.For(ctx, min(max(5*time.Since(began), minReadingGap), maxReadingGap))
	}
}

func (w *queueWatch) read(ctx context.Context) {
	if time.Now().Before(w.noCounts) {
		return
	}
	w.fleet.mu.Lock()
	kind := w.listing.Kind
	w.fleet.mu.Unlock()
	interval := w.fleet.router.ReviewInterval()
	ctx, cancel := context.WithTimeout(ctx, readingLife*interval)
	defer cancel()
	running, waiting, err := w.Client().Queue(ctx, kind)
	w.failures++
	switch {
	case err == nil:
		w.last, w.failures = routing.EngineQueue{Counted: true, Running: running, Waiting: waiting}, 0
	case errors.Is(err, engine.ErrNoRoute):
		settings, _ := w.Client().Settings(ctx, kind, engine.Model{}) // What it does not say stays unknown.
		w.last = routing.EngineQueue{Slots: settings.Int(engine.MaxSeqs)}
		w.noCounts = time.Now().Add(missingRouteRest * interval)
	case w.failures >= maxFailedReadings:
		w.last = routing.EngineQueue{}
	}
}
