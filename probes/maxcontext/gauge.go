package maxcontext

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/testbed"
)

const (
	// maxDisruptions bounds the requests that may crash an engine, hang or lose their connection.
	mostUpsets  = 6
	largestBody = 16 * longest // bytes
	pollGap     = 100 * time.Millisecond
)

// measurer measures one running engine, by requests alone.
type gauge struct {
	*sweep
	worker testbed.Worker
	router *testbed.Router
	ruler  ruler
	upsets int
}

// run returns a *launch.Failure if the engine kept it from finishing.
func (g *gauge) run(ctx context.Context, fleet *launch.Fleet, dir string, known danger) (err error) {
	subject := testbed.Subject(g.deployment, fleet, []testbed.Worker{g.worker})
	subject.Routing = "rr"
	g.record(record{Engine: &served{
		Subject: subject, Command: g.worker.Command, Length: g.worker.Settings.Int(engine.ContextLength),
		Capacity: g.worker.Cache.Tokens, Ranks: g.worker.Cache.Ranks, BlockSize: g.worker.Cache.BlockSize,
	}})
	log := filepath.Join(dir, "router.log")
	if g.router, err = g.StartRouter(testbed.RouterOptions{Workers: []testbed.Worker{g.worker}, Routing: subject.Routing, LogFile: log, Tune: g.unbound}); err != nil {
		return err
	}
	defer g.router.Stop()
	waiting, cancel := context.WithTimeout(ctx, g.patience())
	defer cancel()
	if err := g.router.WaitReady(waiting, 1); err != nil {
		return &launch.Failure{Cause: testbed.NotReady, Worker: g.worker.Name, Detail: err.Error()}
	}
	if err := g.calibrate(ctx); err != nil {
		return err
	}
	if err := g.alone(ctx, known); err != nil || g.MaxSeqs == 1 {
		return err
	}
	return g.together(ctx)
}

// liftLimits raises the router's own limits, which are not the ones being measured.
func (g *gauge) unbound(cfg *config.Config) {
	cfg.Backends[0].Events, cfg.Backends[0].Replay = config.EventsOff, ""
	cfg.Retries = 0
	cfg.MaxBody = largestBody
	cfg.MaxBuffered = largestBody * int64(g.MaxSeqs)
	cfg.MaxInFlight = max(cfg.MaxInFlight, 2*g.MaxSeqs) // Those of the last trial may not have been released yet.
	cfg.HealthFailures = 1 << 20                        // An engine deep in a prefill may miss its checks.
	outlasting := g.timeout(g.MaxSeqs) + time.Minute
	cfg.FirstByteTimeout, cfg.StreamIdleTimeout = outlasting, outlasting
}

// timeout is the time-out of a request among that many users, who may be prefilled one after another.
func (g *gauge) timeout(users int) time.Duration { return g.Client().Timeout * time.Duration(users) }

// try runs and records a trial, and waits for an attached engine that died of it to come back. It fails if the search
// cannot go on.
func (g *gauge) try(ctx context.Context, send func() trial) (trial, error) {
	t, err := g.examine(ctx, send())
	if err == nil && t.Cause == busy && g.awaitAnswers(ctx) {
		t, err = g.examine(ctx, send())
	}
	if err != nil {
		return t, err
	}
	alive := t.Cause != died
	if !alive && g.replica != nil {
		g.doing("waiting for it to come back")
		alive = g.awaitAnswers(ctx)
	}
	if t.upset() {
		g.upsets++
	}
	if !alive || g.upsets == mostUpsets {
		return t, t.failure()
	}
	return t, nil
}

// recordTrial checks whether the engine survived a trial, and records it. A trial that Ctrl-C cut short is not
// recorded.
func (g *gauge) examine(ctx context.Context, t trial) (trial, error) {
	if suspect := t.upset() || t.Cause == badAnswer || t.Cause == busy; suspect && !g.answers(ctx) {
		t.Cause, t.Detail = died, fmt.Sprintf("it stopped answering after %s: %s", t, t.Detail)
	}
	if ctx.Err() == nil {
		g.record(record{Trial: &t})
	}
	return t, ctx.Err()
}

// answers reports whether the engine answers a short chat. A health check would not do, since a hung engine may pass
// it.
func (g *gauge) answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, g.patience())
	defer cancel()
	return g.Direct(ctx, "alive", g.worker, g.chat("Hello", 1, false)).Answer().Fault == ""
}

// awaitAnswers waits until a short chat succeeds through the router, which must have readmitted the engine too.
func (g *gauge) awaitAnswers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, g.patience())
	defer cancel()
	return testbed.Until(ctx, g.patience(), pollGap, func() bool {
		return g.router.Client.Post(ctx, g.post("alive", g.chat("Hello", 1, false))).Answer().Fault == ""
	})
}
