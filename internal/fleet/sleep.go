package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/pause"
)

// watchSleep has a goroutine of its own, since an engine that is hung leaves the question unanswered.
func (r *Replica) watchSleep(ctx context.Context) {
	var next time.Time
	for pause.For(ctx, r.fleet.router.ReviewInterval()) {
		r.fleet.mu.Lock()
		kind := r.listing.Kind
		r.fleet.mu.Unlock()
		if kind == "" || time.Now().Before(next) {
			continue
		}
		if errors.Is(r.askSleep(ctx, kind), engine.ErrNoRoute) {
			next = time.Now().Add(missingRouteRest * r.fleet.router.ReviewInterval())
		}
	}
}

// askSleep has the replica judged at once if its engine has fallen asleep or woken.
func (r *Replica) askSleep(ctx context.Context, kind inference.Engine) error {
	ctx, cancel := context.WithTimeout(ctx, readingLife*r.fleet.router.ReviewInterval())
	defer cancel()
	asleep, err := r.Client().Asleep(ctx, kind)
	if (err == nil || errors.Is(err, engine.ErrNoRoute)) && r.Routed.RecordSleep(asleep) {
		r.fleet.router.Review()
		r.CheckSoon()
	}
	return err
}
