package fleet

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/proxy/upstream"
	"github.com/warmgate/warmgate/routing"
)

// These times are in review intervals, each a tenth of the health timeout.
const (
	// canaryAfter is the silence after which a replica is sent a canary.
	canaryAfter = 4
	// canaryLife bounds the wait for one canary. Another follows it, and the router counts from the first.
	canaryLife = 60
	// readingLife bounds the wait for an engine's counters.
	readingLife = 2
	// missingRouteRest is the time until a route that the engine lacks is tried again, in case it was restarted unnoticed.
	missingRouteRest = 60
)

// review has the router judge the replicas until the fleet closes.
func (f *Fleet) review() {
	for pause.For(f.closing, f.router.ReviewInterval()) {
		f.router.Review()
	}
}

// PauseCanaries keeps the fleet's own requests for tokens away from the engines until resume.
func (f *Fleet) PauseCanaries() (resume func()) {
	f.canariesPaused.Store(true)
	return func() { f.canariesPaused.Store(false) }
}

// activityWatch tells the router what it cannot see from requests: an engine's counters, and whether it answers a canary.
type activityWatch struct {
	*Replica
	kind  inference.Engine
	model string

	last         engine.Activity
	readAt       time.Time // of last
	maxBatch     int
	nextSettings time.Time
	nextReading  time.Time
	noCounters   time.Time     // until when their route is taken to be missing
	canary       chan struct{} // holds a value while one is out
}

// watchActivity has a goroutine apart from the health checks, since one of those can wait for as long as it takes to find a hang.
func (r *Replica) watchActivity(ctx context.Context) {
	w := activityWatch{Replica: r, canary: make(chan struct{}, 1)}
	for pause.For(ctx, r.fleet.router.ReviewInterval()) {
		w.step(ctx)
	}
}

func (w *activityWatch) step(ctx context.Context) {
	w.fleet.mu.Lock()
	listing, onTrial := w.listing, w.awaitsCanary && time.Now().After(w.ejectedUntil)
	w.fleet.mu.Unlock()
	if len(listing.Models) == 0 {
		return
	}
	w.kind, w.model = listing.Kind, listing.Models[0].ID
	interval := w.fleet.router.ReviewInterval()
	silence, route := w.Routed.Silence()
	if now := time.Now(); silence >= interval || now.After(w.nextReading) {
		w.nextReading = now.Add(w.fleet.Settings().HealthInterval - interval/2)
		w.read(ctx, interval, silence >= interval)
		silence, route = w.Routed.Silence() // The reading may have taken a while.
	}
	// The silence is that of the last review, and the reading may have ended it since.
	wait := canaryAfter * interval
	stillSilent := silence >= wait && !w.Routed.ProgressSince(time.Now().Add(-wait))
	if (onTrial || stillSilent) && !w.Routed.Asleep() && !w.fleet.canariesPaused.Load() {
		w.sendCanary(ctx, route, interval)
	}
}

// read keeps what it knew of the engine's steps if the engine does not answer.
func (w *activityWatch) read(ctx context.Context, interval time.Duration, silent bool) {
	ctx, cancel := context.WithTimeout(ctx, readingLife*interval)
	defer cancel()
	client, before, now := w.Client(), w.Routed.Work(), time.Now()
	var activity routing.Activity
	if now.After(w.noCounters) {
		switch counters, err := client.Activity(ctx, w.kind); {
		case err == nil:
			if w.last.HasSteps && counters.Steps != w.last.Steps {
				activity.WorkedAfter = w.readAt
			}
			activity.Requests = counters.Requests
			w.last, w.readAt = counters, now
		case errors.Is(err, engine.ErrNoRoute):
			w.last, w.noCounters = engine.Activity{}, now.Add(missingRouteRest*interval)
		}
	}
	activity.ShowsSteps = w.showsSteps()
	if silent && !activity.ShowsSteps && now.After(w.nextSettings) {
		settings, _ := client.Settings(ctx, w.kind, engine.Model{}) // What it does not say stays unknown.
		w.maxBatch, w.nextSettings = settings.Int(engine.MaxSeqs), now.Add(missingRouteRest*interval)
	}
	activity.MaxBatch = w.maxBatch
	w.Routed.RecordActivity(activity, before)
}

// showsSteps counts SGLang in, since it answers a canary whenever it takes a step, whether or not it has room.
func (w *activityWatch) showsSteps() bool { return w.last.HasSteps || w.kind == inference.SGLang }

func (w *activityWatch) sendCanary(ctx context.Context, route string, interval time.Duration) {
	select {
	case w.canary <- struct{}{}:
	default:
		// One that is still out counts from now, if the replica has shown since that it works.
		w.Routed.CanarySent()
		return
	}
	w.Routed.CanarySent()
	kind, model, showsSteps := w.kind, w.model, w.showsSteps()
	w.fleet.monitors.Go(func() {
		defer func() { <-w.canary }()
		ctx, cancel := context.WithTimeout(ctx, canaryLife*interval)
		defer cancel()
		err := w.Client().Canary(ctx, kind, model, route)
		status := engine.StatusOf(err)
		busy := status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
		switch {
		case upstream.IsRefused(err) && kind == inference.VLLM && w.Routed.Work().InFlight > 0:
			// vLLM stops listening only once it has ended its engine. It then leaves its requests open, and waits for us to close them.
		case err != nil && status == 0 && !upstream.IsRefused(err), busy && showsSteps: // A hung engine's queue fills up too.
		default:
			// A refusal leaves no way to tell, and a replica is not condemned on a doubt.
			w.Routed.CanaryAnswered(err == nil)
			w.canaryAnswered(status)
		}
	})
}
