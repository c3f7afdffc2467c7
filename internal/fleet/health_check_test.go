package fleet_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestStartWithNoEngineUp(t *testing.T) {
	late := kit.UnusedAddr(t)
	router := kit.Start(t, kit.Config(t, kit.UnusedAddr(t)+"/a", late, kit.UnusedAddr(t)+"/c"))
	kit.Eventually(t, "the reason is given", func() bool { return strings.Contains(router.Replica("b").Reason, "connection refused") })
	router.Get("/healthz").OK(t)
	router.Admin(http.MethodGet, "/healthz", "").OK(t)
	router.Get("/readyz").Refused(t, http.StatusServiceUnavailable, "not_ready")
	router.Get("/health").Refused(t, http.StatusServiceUnavailable, "not_ready")
	router.Admin(http.MethodGet, "/readyz", "").Refused(t, http.StatusServiceUnavailable, "not_ready")
	router.Post(kit.ChatPath, kit.Chat).Refused(t, http.StatusServiceUnavailable, "no_ready_replica")

	kit.SimAt(t, late, sim.Config{})
	kit.Must(t, router.WaitReady(t.Context(), 1))
	router.Get("/readyz").OK(t)
	router.Post(kit.ChatPath, kit.Chat).OK(t)
	kit.Equal(t, "starting", router.Metric("warmgate_replica_state", `state="starting"`), 2)
}

func TestEnginesAreRecognised(t *testing.T) {
	for _, kind := range []string{"vllm", "sglang", "trtllm"} {
		got := kit.StartReady(t, kit.Config(t, kit.Sim(t, sim.Config{Engine: kind}).URL())).Replica("a")
		kit.Equal(t, "engine", fmt.Sprint(got.Engine, " ", got.Version, " ", got.Simulated), kind+" "+sim.Version+" true")
	}
	router := kit.StartReady(t, kit.Config(t, kit.NewMock(t, nil).URL, kit.NewMock(t, nil).URL+",engine=sglang"))
	kit.Equal(t, "unknown server", router.Replica("a").Engine, "generic")
	kit.Equal(t, "overridden", router.Replica("b").Engine, "sglang")
}

func TestEjectionSparesStreamsAndEndsOnRecovery(t *testing.T) {
	engine := kit.Sim(t, sim.Config{})
	router := kit.StartReady(t, kit.Config(t, engine.URL()))
	engine.SetFaults(sim.Faults{StallAfter: 2, HealthStatus: http.StatusInternalServerError})
	stream := router.Go(t.Context(), kit.ChatPath, kit.ChatStream)
	router.WaitState("a", fleet.Ejected)
	kit.Equal(t, "reason", router.Replica("a").Reason, "GET /health answered 500 Internal Server Error")
	engine.SetFaults(sim.Faults{})
	(<-stream).OK(t)
	router.WaitState("a", fleet.Ready)
	kit.Equal(t, "ejections", router.Metric("warmgate_ejections_total"), 1)
}

func TestRestartWithAnotherModelChangesThePools(t *testing.T) {
	engine := kit.Sim(t, sim.Config{})
	router := kit.StartReady(t, kit.Config(t, engine.URL()))
	kit.Must(t, engine.Close())
	kit.SimAt(t, engine.Addr(), sim.Config{Models: []string{"next"}})
	kit.Eventually(t, "it is listed", func() bool { return strings.Contains(router.Get("/v1/models").Body, `"next"`) })
	router.Post(kit.ChatPath, kit.Chat).Refused(t, http.StatusNotFound, "model_not_found")
}

func TestStalledHealthRouteIsForgivenWhileRequestsFinish(t *testing.T) {
	var stalled atomic.Bool
	var checks atomic.Int32
	engine := kit.UnstartedMock(t, nil)
	mock := engine.Config.Handler
	engine.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/health" && stalled.Load() {
			checks.Add(1)
			<-r.Context().Done()
		}
		mock.ServeHTTP(w, r)
	})
	engine.Start()
	cfg := kit.Config(t, engine.URL)
	cfg.HealthTimeout = 100 * time.Millisecond
	router := kit.StartReady(t, cfg)
	stalled.Store(true)
	for int(checks.Load()) < 3*cfg.HealthFailures {
		router.Post(kit.ChatPath, kit.Chat).OK(t)
	}
	kit.Equal(t, "ejections", router.Metric("warmgate_ejections_total"), 0)
	router.WaitState("a", fleet.Ejected) // With no work to show, the stall counts.
}

func TestReplicaThatBreaksRequestsIsRestedUnlessItIsTheLast(t *testing.T) {
	a, b := kit.Sim(t, sim.Config{}), kit.Sim(t, sim.Config{})
	cfg := kit.Config(t, a.URL(), b.URL())
	cfg.Routing, cfg.HealthInterval = "rr", time.Hour
	router := kit.StartReady(t, cfg)
	a.SetFaults(sim.Faults{Reset: true})
	for range 20 {
		router.Post(kit.ChatPath, kit.Chat).OK(t)
	}
	kit.Equal(t, "a", router.Replica("a").State, fleet.Ejected)
	kit.Equal(t, "requests that a broke", a.Stats().Requests, cfg.HealthFailures)

	b.SetFaults(sim.Faults{Reset: true})
	for range 10 {
		router.Post(kit.ChatPath, kit.Chat).Refused(t, http.StatusBadGateway, "engine_reset")
	}
	kit.Equal(t, "b", router.Replica("b").State, fleet.Ready)
}

func TestEngineKey(t *testing.T) {
	engine := kit.Sim(t, sim.Config{APIKey: "right-secret"})
	cfg := kit.Config(t, engine.URL())
	cfg.BackendKey, cfg.LogLevel, cfg.AccessLog = "right-secret", slog.LevelDebug, "-"
	router := kit.StartReady(t, cfg)
	router.Post(kit.ChatPath, kit.Chat).OK(t)

	cfg.BackendKey = "wrong-secret"
	kit.Must(t, router.Reload(cfg))
	router.Post(kit.ChatPath, kit.Chat)
	router.WaitState("a", fleet.Ejected)
	status := router.Admin(http.MethodGet, "/api/v1/status", "").Body
	kit.Equal(t, "status says 401", strings.Contains(status, "401 Unauthorized"), true)
	kit.Must(t, router.Stop(t.Context()))
	kit.Equal(t, "a key is shown", strings.Contains(status+router.Log.String(), "-secret"), false)
}

func TestWrongKeyIsFoundThoughLlamaCppListsItsModels(t *testing.T) {
	engine := kit.NewMock(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	router := kit.Start(t, kit.Config(t, engine.URL+",engine=llamacpp"))
	kit.Eventually(t, "status says 401", func() bool { return strings.Contains(router.Replica("a").Reason, "/props answered 401") })
	kit.Equal(t, "state", router.Replica("a").State, fleet.Starting)
}

func TestCrashCountsAsOneOutage(t *testing.T) {
	crashing, other := kit.Sim(t, sim.Config{}), kit.Sim(t, sim.Config{})
	router := kit.StartReady(t, kit.Config(t, crashing.URL()+",weight=1000", other.URL()))
	crashing.SetFaults(sim.Faults{StallAfter: 2})
	for range 20 {
		router.Go(t.Context(), kit.ChatPath, kit.ChatStream)
	}
	router.WaitMetric(20, "warmgate_time_to_first_token_seconds_count")
	kit.Must(t, crashing.Close())
	router.WaitIdle()
	router.WaitState("a", fleet.Ejected)
	kit.SimAt(t, crashing.Addr(), sim.Config{}).SetFaults(sim.Faults{CutAfter: 2})
	router.WaitState("a", fleet.Ready)
	kit.Eventually(t, "one more stream is cut, and resumed", func() bool {
		return router.Post(kit.ChatPath, kit.ChatStream).OK(t).Replica() == "a"
	})
	kit.Equal(t, "ejections", router.Metric("warmgate_ejections_total"), 1)
}

func TestRequestsWaitForTheFirstCheck(t *testing.T) {
	slow := kit.Sim(t, sim.Config{Models: []string{"slow"}})
	slow.SetFaults(sim.Faults{StallHealth: true})
	router := kit.Start(t, kit.Config(t, kit.Sim(t, sim.Config{}).URL(), slow.URL()))
	kit.Must(t, router.WaitReady(t.Context(), 1))
	reply := router.Go(t.Context(), "/tokenize", `{"model":"slow","prompt":"a"}`)
	kit.Eventually(t, "the router has it", func() bool { return router.Metric("warmgate_buffered_bytes") > 0 })
	slow.SetFaults(sim.Faults{})
	(<-reply).OK(t)
}
