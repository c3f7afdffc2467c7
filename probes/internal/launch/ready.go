package launch

import (
	"context"
	"net/http"
	"time"

	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/pause"
)

const (
	// checkTimeout allows for SGLang, whose health check generates a token.
	checkTimeout = 30 * time.Second
	// maxCheckInterval is the longest time between checks, and so the precision of a worker's time until ready.
	maxCheckInterval = 250 * time.Millisecond
)

// watch returns a failure as soon as c exits, or else ctx's error. It runs beside the checks, since one can hang.
func (c *child) watch(ctx context.Context) error {
	for pause.For(ctx, pollInterval) {
		switch {
		case !c.leader.Dead():
		case c.answered.Load():
			return c.failed(Crashed, "it ended while others were starting")
		default:
			return c.failed(Crashed, "it ended before it was ready")
		}
	}
	return ctx.Err()
}

// awaitReady returns an error unless c answers before it runs out of time, or ctx ends.
func (r *run) awaitReady(ctx context.Context, c *child) error {
	ctx, cancel := context.WithTimeoutCause(ctx, r.Launch.Timeout, c.failed(TimedOut, "it was not ready after %v", r.Launch.Timeout))
	defer cancel()
	client := engine.Client{Root: "http://" + c.address(), Key: r.Key, Transport: &http.Transport{DisableKeepAlives: true}}
	backoff := pause.Backoff{Min: 10 * time.Millisecond, Max: maxCheckInterval}
	for backoff.Wait(ctx) {
		err := check(ctx, client)
		if err == nil {
			c.ready = time.Since(r.began)
			c.answered.Store(true)
			r.Say("%s: %s is ready after %v", r.deployment.ID(), c.name, (c.ready - c.started).Round(100*time.Millisecond))
			return nil
		}
		if engine.StatusOf(err) == http.StatusUnauthorized {
			return c.failed(BadStartLine, "%v: put the engine's key in WARMGATE_BACKEND_KEY", err)
		}
	}
	return context.Cause(ctx)
}

func check(ctx context.Context, client engine.Client) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err := client.Health(ctx); err != nil {
		return err
	}
	_, err := client.Models(ctx)
	return err
}
