package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/app"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/load"
	"github.com/warmgate/warmgate/probes/result"
)

// The sessions of a coding agent are made short and fast enough to watch. Their figures are converted back to full size.
const (
	Sessions    = 72
	SessionsFor = 15 * time.Second

	shrink = 32 // divides the prompts, the answers and the caches
	speed  = 96 // divides all times
)

// sessionEngine stands for a cache of a million tokens, prefill at 10,000 tokens a second, and a decode step of 25 ms.
var sessionEngine = sim.Config{
	Events: true, BlockSize: 512 / shrink, Blocks: 2048,
	PrefillRate: 10_000 * speed / shrink, DecodeStep: 25 * time.Millisecond * shrink / speed,
}

// SessionsResult sums up the sessions under one longest hold.
type SessionsResult struct {
	MaxHold                 time.Duration
	TurnsPerMinute, HitRate float64
	MeanTTFT, LongestTTFT   time.Duration
}

// CompareHolding runs the same sessions on two fresh fleets at once: one that holds none, and one with the default hold.
func CompareHolding(ctx context.Context, options app.Options) ([]SessionsResult, error) {
	results := []SessionsResult{{MaxHold: 0}, {MaxHold: config.Default().MaxHold}}
	errs := make([]error, len(results))
	var runs sync.WaitGroup
	for i := range results {
		runs.Go(func() { errs[i] = results[i].measure(ctx, options) })
	}
	runs.Wait()
	return results, cmp.Or(context.Cause(ctx), cmp.Or(errs...))
}

func (r *SessionsResult) measure(ctx context.Context, options app.Options) error {
	cfg := config.Default()
	cfg.MaxHold, cfg.Listen, cfg.AdminListen = r.MaxHold/speed, anyLoopbackPort, anyLoopbackPort
	f, err := StartWith(ctx, cfg, options, false, sessionEngine)
	if err != nil {
		return err
	}
	step, err := f.runSessions(ctx)
	if err = errors.Join(err, f.Router.Shutdown(ctx), f.Close()); err != nil {
		return err
	}
	fullSize := func(ms float64) time.Duration { return time.Duration(ms * speed * float64(time.Millisecond)) }
	r.TurnsPerMinute, r.HitRate = step.Sessions.TurnsPerMinute/speed, *step.Sessions.HitRate
	r.MeanTTFT, r.LongestTTFT = fullSize(step.TTFT.Mean), fullSize(step.TTFT.Max)
	return nil
}

func (f *Fleet) runSessions(ctx context.Context) (step result.Measurement, _ error) {
	setup, err := probes.NewSetup(filepath.Join(f.dir, "load"))
	if err != nil {
		return step, err
	}
	setup.RequestTimeout = probes.LoadRequestTimeout
	outcome, err := load.Run(ctx, setup, load.Options{
		URL: "http://" + f.Router.Addr(), Concurrencies: []int{Sessions}, Duration: SessionsFor,
		Workload: result.Workload{Kind: "agent", Scale: 1.0 / shrink, Speed: speed},
	})
	if err != nil {
		return step, err
	}
	if len(outcome.Steps) == 0 || len(outcome.Steps[0].Errors) > 0 || outcome.Steps[0].Succeeded == 0 {
		return step, fmt.Errorf("the sample sessions failed: %s", outcome.Reason)
	}
	return outcome.Steps[0], nil
}
