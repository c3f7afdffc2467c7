package proxy_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func sims(t *testing.T, n int) (engines []*sim.Engine, urls []string) {
	for range n {
		engine := kit.Sim(t, sim.Config{})
		engines, urls = append(engines, engine), append(urls, engine.URL())
	}
	return engines, urls
}

// roundRobin returns settings under which the first request goes to a, and only requests reveal faults.
func roundRobin(t *testing.T, urls ...string) config.Config {
	cfg := kit.Config(t, urls...)
	cfg.Routing, cfg.HealthInterval = "rr", time.Hour
	return cfg
}

func requests(engines []*sim.Engine) (total int) {
	for _, engine := range engines {
		total += engine.Stats().Requests
	}
	return total
}

func TestFailureBeforeTheFirstByteIsRetriedElsewhere(t *testing.T) {
	for cause, handler := range map[string]http.HandlerFunc{
		"engine_error": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) },
		"engine_busy":  func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) },
		"engine_reset": func(w http.ResponseWriter, _ *http.Request) {
			kit.Hijack(w, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
		},
		"engine_timeout":      func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"engine_unauthorized": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
	} {
		bad, good := kit.NewMock(t, handler), kit.NewMock(t, nil)
		cfg := roundRobin(t, bad.URL, good.URL)
		cfg.FirstByteTimeout = time.Second
		router := kit.StartReady(t, cfg)
		reply := router.Post(kit.ChatPath, kit.Chat, "X-Request-Id: mine").OK(t)
		kit.Equal(t, "replica", reply.Replica(), "b")
		kit.Equal(t, "body", good.Last().Body, kit.Chat)
		kit.Equal(t, cause, router.Metric("warmgate_retries_total", `cause="`+cause+`"`, `replica="a"`), 1)

		id := reply.Header.Get("X-Warmgate-Request-Id")
		kit.Equal(t, "echoed id", reply.Header.Get("X-Request-Id"), "mine")
		kit.Equal(t, "attempts' ids", bad.Last().Header.Get("X-Request-Id")+" "+good.Last().Header.Get("X-Request-Id"), id+"-1 "+id+"-2")
		router.WaitIdle()
	}
}

func TestPoisonousPromptReachesTwoReplicasAtMost(t *testing.T) {
	for _, faults := range []sim.Faults{{Status: http.StatusInternalServerError}, {Reset: true}} {
		for _, warmUps := range []int{0, 5} {
			engines, urls := sims(t, 5)
			cfg := roundRobin(t, urls...)
			cfg.Retries = 10
			router := kit.StartReady(t, cfg)
			for range warmUps { // Pooled connections make a crash look like staleness.
				router.Post(kit.ChatPath, kit.Chat).OK(t)
			}
			for _, engine := range engines {
				engine.SetFaults(faults)
			}
			kit.Equal(t, "status class", router.Post(kit.ChatPath, kit.Chat).Status/100, 5)
			kit.Equal(t, "deliveries", requests(engines)-warmUps, 2)
		}
	}
}

func TestEnginesRefusalsAreRelayedAndEjectNobody(t *testing.T) {
	for status, deliveries := range map[int]int{http.StatusBadRequest: 100, http.StatusInternalServerError: 200} {
		engines, urls := sims(t, 2)
		router := kit.StartReady(t, roundRobin(t, urls...))
		for _, engine := range engines {
			engine.SetFaults(sim.Faults{Status: status})
		}
		direct := router.Do(t.Context(), http.MethodPost, urls[0]+kit.ChatPath, kit.Chat)
		for range 100 {
			reply := router.Post(kit.ChatPath, kit.Chat)
			kit.Equal(t, "status", reply.Status, status)
			kit.Equal(t, "body", reply.Body, direct.Body)
		}
		kit.Equal(t, "deliveries", requests(engines)-1, deliveries)
		for _, engine := range engines {
			engine.SetFaults(sim.Faults{})
		}
		router.Post(kit.ChatPath, kit.Chat).OK(t)
		kit.Equal(t, "ejections", router.Metric("warmgate_ejections_total"), 0)
	}
}

func TestSheddingEngineIsBusyNotDead(t *testing.T) {
	for _, healthStatus := range []int{0, http.StatusServiceUnavailable} {
		engine := kit.Sim(t, sim.Config{})
		router := kit.StartReady(t, kit.Config(t, engine.URL()))
		engine.SetFaults(sim.Faults{Status: http.StatusServiceUnavailable, HealthStatus: healthStatus})
		if healthStatus != 0 {
			router.WaitState("a", fleet.Ejected)
		}
		for range 10 {
			reply := router.Post(kit.ChatPath, kit.Chat)
			kit.Equal(t, "status and Retry-After", fmt.Sprint(reply.Status, reply.Header["Retry-After"]), "503 [1]")
		}
		engine.SetFaults(sim.Faults{})
		router.Post(kit.ChatPath, kit.Chat).OK(t)
	}
}

func TestIdleConnectionClosedAsItIsReused(t *testing.T) {
	// Each connection serves one request, and closes unread on the next: the race, every time.
	type served struct{}
	var generations atomic.Int32
	engine := kit.UnstartedMock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Value(served{}).(*atomic.Bool).Swap(true) {
			kit.Hijack(w, "")
			return
		}
		generations.Add(1)
		_, _ = io.WriteString(w, finishedChoice)
	})
	engine.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, served{}, new(atomic.Bool))
	}
	engine.Start()
	cfg := roundRobin(t, engine.URL)
	cfg.Retries = 0
	router := kit.StartReady(t, cfg)
	for range 20 {
		router.Post(kit.ChatPath, kit.Chat).OK(t)
	}
	kit.Equal(t, "generations", generations.Load(), 20)
	kit.Equal(t, "connections were reused", router.Metric("warmgate_retries_total", `cause="stale_connection"`) > 0, true)
	kit.Equal(t, "ejections", router.Metric("warmgate_ejections_total"), 0)
}

func TestKilledReplicasFailNoNewRequest(t *testing.T) {
	engines, urls := sims(t, 5)
	router := kit.StartReady(t, roundRobin(t, urls...))
	for range 10 {
		router.Post(kit.ChatPath, kit.Chat).OK(t)
	}
	for _, engine := range engines[:4] {
		kit.Must(t, engine.Close())
	}
	for range 10 {
		kit.Equal(t, "replica", router.Post(kit.ChatPath, kit.Chat).OK(t).Replica(), "e")
	}
}

func TestRetriesStayWithinTheBudget(t *testing.T) {
	engines, urls := sims(t, 3)
	cfg := roundRobin(t, urls...)
	cfg.RetryBudget = 0.1
	router := kit.StartReady(t, cfg)
	for _, engine := range engines {
		engine.SetFaults(sim.Faults{Status: http.StatusServiceUnavailable})
	}
	began := time.Now()
	const sent, reserve = 600, 256
	for range sent {
		router.Post(kit.ChatPath, kit.Chat)
	}
	allowed := reserve + sent/10 + int(time.Since(began).Seconds()) + 1
	if retries := requests(engines) - sent; retries < reserve || retries > allowed {
		t.Errorf("%d retries, want %d to %d", retries, reserve, allowed)
	}
}

func TestReplicaThatFailsFastDoesNotAttractTraffic(t *testing.T) {
	engines, urls := sims(t, 2)
	cfg := kit.Config(t, urls...)
	cfg.Routing = "least-load"
	router := kit.StartReady(t, cfg)
	engines[0].SetFaults(sim.Faults{Status: http.StatusInternalServerError})
	engines[1].SetFaults(sim.Faults{Stall: true})
	for i := range 60 {
		router.Go(t.Context(), kit.ChatPath, kit.Chat)
		kit.Eventually(t, "the good replica has it", func() bool { return engines[1].Stats().Stalled == i+1 })
	}
	if tried := engines[0].Stats().Requests; tried > 30 {
		t.Errorf("the failing replica was tried for %d of 60 requests", tried)
	}
}
