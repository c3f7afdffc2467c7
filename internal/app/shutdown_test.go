package app_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func startStalledStreams(t *testing.T, router *kit.Router, engines ...*sim.Engine) (streams []<-chan kit.Reply) {
	for _, engine := range engines {
		engine.SetFaults(sim.Faults{StallAfter: 2})
	}
	for range 10 {
		streams = append(streams, router.Go(t.Context(), kit.ChatPath, kit.ChatStream))
	}
	router.WaitMetric(10, "warmgate_time_to_first_token_seconds_count")
	return streams
}

func TestStreamsOutliveRemovalAndShutdown(t *testing.T) {
	a, b := kit.Sim(t, sim.Config{}), kit.Sim(t, sim.Config{})
	router := kit.StartReady(t, kit.Config(t, a.URL(), b.URL()))
	streams := startStalledStreams(t, router, a, b)
	router.Admin(http.MethodDelete, "/api/v1/replicas/a", "").OK(t)
	kit.Equal(t, "state", router.Replica("a").State, fleet.Leaving)

	stopped := make(chan error)
	go func() { stopped <- router.Stop(context.Background()) }()
	kit.Eventually(t, "the door is shut", func() bool { return router.Get("/healthz").Err != nil })
	router.Admin(http.MethodGet, "/readyz", "").Refused(t, http.StatusServiceUnavailable, "not_ready")
	a.SetFaults(sim.Faults{})
	b.SetFaults(sim.Faults{})
	for _, stream := range streams {
		kit.Equal(t, "whole", strings.HasSuffix((<-stream).OK(t).Body, "data: [DONE]\n\n"), true)
	}
	kit.Must(t, <-stopped)
}

func TestShutdownTimeoutCutsStreamsVisibly(t *testing.T) {
	engine := kit.Sim(t, sim.Config{})
	cfg := kit.Config(t, engine.URL())
	cfg.ShutdownTimeout = 10 * time.Millisecond
	router := kit.StartReady(t, cfg)
	streams := startStalledStreams(t, router, engine)
	if router.Stop(t.Context()) == nil {
		t.Error("cut streams were not reported")
	}
	for _, stream := range streams {
		kit.Equal(t, "failed", (<-stream).Err != nil, true)
	}
}

func TestShutdownDelayKeepsServingWhileNotReady(t *testing.T) {
	cfg := kit.Config(t, kit.NewMock(t, nil).URL)
	cfg.ShutdownDelay = time.Hour
	router := kit.StartReady(t, cfg)
	go func() { _ = router.Stop(t.Context()) }()
	kit.Eventually(t, "it is not ready", func() bool { return router.Get("/readyz").Status == http.StatusServiceUnavailable })
	router.Post(kit.ChatPath, kit.Chat).OK(t)
}
