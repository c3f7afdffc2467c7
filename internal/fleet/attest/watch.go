package attest

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/engine/feed"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/routing"
)

// After a failure, attestation is tried again at growing gaps, but never later than its usual interval.
const (
	firstRetry           = 500 * time.Millisecond
	maxRetry             = 5 * time.Minute
	maxInconclusiveRetry = 15 * time.Second
)

// watch follows one healthy replica's KV events, and attests it again and again, under one routing setting.
type watch struct {
	attestor *Attestor
	exact    bool // otherwise routing is by prefix, and only the cache's size is needed
	replica  *fleet.Replica
	kind     inference.Engine
	model    engine.Model
	again    chan struct{} // asks for an attestation now

	// These are changed only by run's goroutine, and under mu.
	shape engine.Cache
	cache *routing.ReplicaCache
	feed  *feed.Feed

	stopFeed    func()
	credentials uint64 // those that the feed was started with

	mu sync.Mutex
	status
}

func newWatch(a *Attestor, settings Settings, replica *fleet.Replica, listing engine.Listing) *watch {
	w := &watch{
		attestor: a, exact: settings.Routing == routing.ByExactCache, replica: replica, kind: listing.Kind, model: listing.Models[0],
		again: make(chan struct{}, 1), stopFeed: func() {},
	}
	w.afterDrift = pause.Backoff{Min: firstRetry, Max: maxRetry}
	if w.exact {
		w.failure = pending()
	}
	return w
}

func (w *watch) run(ctx context.Context) {
	defer func() {
		w.stopFeed()
		if w.cache != nil { // Whatever ended the watch may have emptied the engine's cache.
			w.cache.SetExact(routing.ExactConfig{Fallback: stepPending})
			w.cache.ForgetSketches()
		}
	}()
	retry := pause.Backoff{Min: firstRetry}
	for ctx.Err() == nil {
		interval := w.attestor.current().Interval
		gap := interval - rand.N(interval/10+1)
		if f := w.round(ctx); f == nil {
			retry.Reset()
		} else {
			retry.Max = maxRetry
			if f.inconclusive {
				retry.Max = maxInconclusiveRetry
			}
			gap = min(gap, retry.Next())
		}
		select {
		case <-ctx.Done():
		case <-time.After(gap):
		case <-w.again:
			// Without this wait, a replica that passes the trials but drifts in service would nearly always be routed to exactly.
			w.mu.Lock()
			wait := w.driftWait
			w.mu.Unlock()
			pause.For(ctx, min(max(wait, firstRetry), interval))
		}
	}
}

// round asks the engine about its cache, and attests it if routing is exact. It returns a failure if any API has one.
func (w *watch) round(ctx context.Context) *failure {
	w.attestor.rounds.RLock()
	defer w.attestor.rounds.RUnlock()
	w.mu.Lock()
	interruptions := w.interruptions
	w.mu.Unlock()
	f := w.discover(ctx)
	if !w.exact {
		return f
	}
	a := &attestation{watch: w}
	if f == nil {
		f = a.run(ctx)
	}
	if f == nil {
		// These take several requests, each of which may wait its turn on a loaded engine, so chats do not wait for them.
		w.passEarly(a, interruptions)
		for i, api := range inference.APIs {
			if isConverted(api) {
				a.results[i] = a.findConverter(ctx, i)
			}
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case ctx.Err() != nil || f == nil && interruptions != w.interruptions:
		return inconclusive(stepEvents, errors.New("they broke off meanwhile"))
	case f == nil:
		w.pass(a)
		return cmp.Or(w.firstFailure(), w.uncheckedConversion())
	case !f.inconclusive || w.failure != nil:
		w.fail(f)
	}
	return f
}

func (w *watch) attestAgain() {
	select {
	case w.again <- struct{}{}:
	default:
	}
}
