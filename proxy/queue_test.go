package proxy_test

import (
	"context"
	"net/http"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// gated starts an engine that answers one request for each value sent on the channel.
func gated(t *testing.T) (*kit.Mock, chan<- struct{}) {
	gate := make(chan struct{})
	return kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-gate:
			_, _ = w.Write([]byte(kit.Answer))
		case <-r.Context().Done():
		}
	}), gate
}

// oneSlot starts a router whose only slot is taken.
func oneSlot(t *testing.T, tune func(*config.Config)) (*kit.Router, *kit.Mock, chan<- struct{}) {
	engine, gate := gated(t)
	cfg := kit.Config(t, engine.URL)
	cfg.MaxInFlight = 1
	tune(&cfg)
	router := kit.StartReady(t, cfg)
	router.Go(t.Context(), kit.ChatPath, kit.Chat)
	kit.Eventually(t, "the slot is taken", func() bool { return len(engine.Received()) == 1 })
	return router, engine, gate
}

func TestQueueIsFirstInFirstOutAndBounded(t *testing.T) {
	router, engine, gate := oneSlot(t, func(cfg *config.Config) { cfg.QueueSize = 5 })
	var replies []<-chan kit.Reply
	for i := range 5 {
		replies = append(replies, router.Go(t.Context(), kit.ChatPath+"?"+strconv.Itoa(i), kit.Chat))
		router.WaitMetric(float64(i+1), "warmgate_queued_requests")
	}
	router.Post(kit.ChatPath, kit.Chat).Refused(t, http.StatusTooManyRequests, "queue_full")
	kit.Equal(t, "requests at the engine", len(engine.Received()), 1)
	close(gate)
	for i, reply := range replies {
		(<-reply).OK(t)
		kit.Equal(t, "order", engine.Received()[i+1].Target, kit.ChatPath+"?"+strconv.Itoa(i))
	}
	router.WaitIdle()
	kit.Equal(t, "waits", router.Metric("warmgate_queue_wait_seconds_count"), 5)
}

func TestQueueHasADeadline(t *testing.T) {
	router, _, _ := oneSlot(t, func(cfg *config.Config) { cfg.QueueTimeout = 20 * time.Millisecond })
	router.Post(kit.ChatPath, kit.Chat).Refused(t, http.StatusServiceUnavailable, "queue_timeout")
	kit.Equal(t, "queued", router.Status().Queued, 0)
}

func TestWaitingRequestFollowsTheFleet(t *testing.T) {
	router, engine, _ := oneSlot(t, func(cfg *config.Config) { cfg.QueueTimeout = time.Hour })
	wait := func(ctx context.Context) <-chan kit.Reply {
		reply := router.Go(ctx, kit.ChatPath, kit.Chat)
		router.WaitMetric(1, "warmgate_queued_requests")
		return reply
	}
	ctx, hangUp := context.WithCancel(t.Context())
	wait(ctx)
	hangUp()
	router.WaitMetric(0, "warmgate_queued_requests")

	waiting := wait(t.Context())
	router.Admin(http.MethodPost, "/api/v1/replicas", `{"backend":"`+kit.NewMock(t, nil).URL+`,name=new"}`)
	kit.Equal(t, "replica", (<-waiting).OK(t).Replica(), "new")

	router.Admin(http.MethodDelete, "/api/v1/replicas/new", "").OK(t)
	waiting = wait(t.Context())
	router.Admin(http.MethodPost, "/api/v1/replicas/a/drain", "").OK(t)
	(<-waiting).Refused(t, http.StatusServiceUnavailable, "no_ready_replica")
	kit.Equal(t, "requests at the first engine", len(engine.Received()), 1)
}

func TestCapHoldsUnderABurst(t *testing.T) {
	const limit = 3
	var overshot atomic.Bool
	var urls []string
	for range 2 {
		var running atomic.Int32
		urls = append(urls, kit.NewMock(t, func(w http.ResponseWriter, _ *http.Request) {
			if running.Add(1) > limit {
				overshot.Store(true)
			}
			runtime.Gosched()
			running.Add(-1)
			_, _ = w.Write([]byte(kit.Answer))
		}).URL)
	}
	cfg := kit.Config(t, urls...)
	cfg.MaxInFlight = limit
	router := kit.StartReady(t, cfg)
	var replies []<-chan kit.Reply
	for range 300 {
		replies = append(replies, router.Go(t.Context(), kit.ChatPath, kit.Chat))
	}
	for _, reply := range replies {
		(<-reply).OK(t)
	}
	kit.Equal(t, "overshot", overshot.Load(), false)
	router.WaitIdle()
}

func TestPoliciesHonourWeights(t *testing.T) {
	for _, policy := range []string{"rr", "least-load"} {
		heavy, _ := gated(t)
		light, _ := gated(t)
		cfg := kit.Config(t, heavy.URL+",weight=3", light.URL)
		cfg.Routing = policy
		router := kit.StartReady(t, cfg)
		for range 40 {
			router.Go(t.Context(), kit.ChatPath, kit.Chat)
		}
		router.WaitMetric(40, "warmgate_in_flight_requests")
		kit.Equal(t, policy, router.Replica("a").InFlight, 30)
	}
}
