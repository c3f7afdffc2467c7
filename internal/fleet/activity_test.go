package fleet_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/routing"
)

// ward is a router before simulated engines, of which the first is the one to fall sick.
type ward struct {
	*kit.Router
	t       *testing.T
	engines []*sim.Engine
}

// hungAfter is the health timeout, from which all the waits follow. SGLang's health check takes a second.
const hungAfter = 1500 * time.Millisecond

func startWard(t *testing.T, policy string, engines int, engine sim.Config) *ward {
	t.Parallel()
	w := &ward{t: t}
	var urls []string
	for range engines {
		w.engines = append(w.engines, kit.Sim(t, engine))
		urls = append(urls, w.engines[len(w.engines)-1].URL())
	}
	cfg := kit.Config(t, urls...)
	cfg.Routing, cfg.HealthTimeout, cfg.HealthInterval = policy, hungAfter, 100*time.Millisecond
	cfg.HealthFailures = 10 // A busy machine may be late for a few checks.
	w.Router = kit.StartReady(t, cfg)
	return w
}

// serveUntil sends requests, four at a time, until the condition holds. All must succeed.
func (w *ward) serveUntil(what, body string, holds func() bool) {
	w.t.Helper()
	kit.Eventually(w.t, what, func() bool {
		var replies []<-chan kit.Reply
		for range 4 {
			replies = append(replies, w.Go(w.t.Context(), kit.ChatPath, body))
		}
		for _, reply := range replies {
			(<-reply).OK(w.t)
		}
		return holds()
	})
}

func (w *ward) has(symptom routing.Symptom, state fleet.State) func() bool {
	return func() bool {
		a := w.Replica("a")
		return a.Symptom == symptom && a.State == state
	}
}

func (w *ward) requireReason(part string) {
	w.t.Helper()
	if reason := w.Replica("a").Reason; !strings.Contains(reason, part) {
		w.t.Errorf("the reason is %q, want one with %q", reason, part)
	}
}

func (w *ward) requireNoEjection() {
	w.t.Helper()
	kit.Equal(w.t, "ejections", w.Metric("warmgate_ejections_total"), 0)
	kit.Equal(w.t, "retries", w.Metric("warmgate_retries_total"), 0)
}

// recovers mends the first engine, and waits until it is in full service.
func (w *ward) recovers(body string) {
	w.t.Helper()
	w.engines[0].SetFaults(sim.Faults{})
	before := w.engines[0].Stats().Finished
	w.serveUntil("it is well", body, func() bool { return w.has("", fleet.Ready)() && w.engines[0].Stats().Finished > before+4 })
}

var apiBodies = map[string]string{
	kit.ChatPath:      `"max_tokens":4,"messages":[{"role":"user","content":"Hello"}]`,
	"/v1/messages":    `"max_tokens":4,"messages":[{"role":"user","content":"Hello"}]`,
	"/v1/completions": `"max_tokens":4,"prompt":"Hello"`,
	"/v1/responses":   `"max_output_tokens":4,"input":"Hello"`,
}

func TestRequestsThatWaitOnAStoppedReplicaFinishElsewhere(t *testing.T) {
	for _, c := range []struct {
		engine  string
		faults  sim.Faults
		symptom routing.Symptom
	}{
		{"vllm", sim.Faults{Hang: true}, routing.Hung},
		{"vllm", sim.Faults{Stall: true}, routing.Hung},
		{"vllm", sim.Faults{Asleep: true}, routing.Asleep},
		{"sglang", sim.Faults{Hang: true}, routing.Hung},
		{"trtllm", sim.Faults{Hang: true}, routing.Hung},
	} {
		t.Run(fmt.Sprint(c.engine, " ", c.symptom), func(t *testing.T) {
			w := startWard(t, "rr", 2, sim.Config{Engine: c.engine})
			w.engines[0].SetFaults(c.faults)
			var replies []<-chan kit.Reply
			for path, members := range apiBodies {
				for _, stream := range []bool{true, true, false, false} {
					replies = append(replies, w.Go(t.Context(), path, fmt.Sprintf(`{"stream":%t,%s}`, stream, members)))
				}
			}
			var last kit.Reply
			for _, reply := range replies {
				last = (<-reply).OK(t)
				kit.Equal(t, "served by", last.Replica(), "b")
			}
			kit.Eventually(t, "it is ejected", w.has(c.symptom, fleet.Ejected))
			w.requireReason("it is " + string(c.symptom))
			kit.Equal(t, "the metric", w.Metric("warmgate_replica_symptom", `replica="a"`, `symptom="`+string(c.symptom)), 1)

			var explained routing.Explanation
			id := w.Post(kit.ChatPath, kit.Chat).OK(t).Header.Get("X-Warmgate-Request-Id")
			kit.Must(t, json.Unmarshal([]byte(w.Admin(http.MethodGet, "/api/v1/requests/"+id, "").Body), &explained))
			if len(explained.Avoided) != 1 || explained.Avoided[0].Symptom != c.symptom {
				t.Errorf("explain has %+v", explained.Avoided)
			}
			w.recovers(kit.Chat)
		})
	}
}

func TestHungEngineIsEjectedThoughItsClientsGiveUpEarly(t *testing.T) {
	w := startWard(t, "rr", 2, sim.Config{})
	w.engines[0].SetFaults(sim.Faults{Hang: true})
	kit.Eventually(t, "it is ejected", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), hungAfter/4)
		defer cancel()
		<-w.Go(ctx, kit.ChatPath, kit.Chat)
		return w.has(routing.Hung, fleet.Ejected)()
	})
}

func TestAReplicaThatIsAsleepFromTheStartGetsNothing(t *testing.T) {
	engine := kit.Sim(t, sim.Config{Faults: sim.Faults{Asleep: true}})
	router := kit.Start(t, kit.Config(t, engine.URL()))
	kit.Eventually(t, "status says why", func() bool { return router.Replica("a").Reason == routing.AsleepReason })
	router.Post(kit.ChatPath, kit.Chat).Refused(t, http.StatusServiceUnavailable, "no_ready_replica")
	router.Do(t.Context(), http.MethodPost, engine.URL()+"/wake_up", "").OK(t)
	router.WaitState("a", fleet.Ready)
	kit.Equal(t, "requests while it slept", engine.Stats().Requests, 0)
}

func longChat(members string) string {
	return `{` + members + `,"messages":[{"role":"user","content":"` + strings.Repeat("the ", 20_000) + `"}]}`
}

func TestLongWorkIsNoHang(t *testing.T) {
	for _, engine := range []string{"vllm", "sglang", "trtllm"} {
		for name, body := range map[string]string{
			"prefill":           longChat(`"stream":true,"max_tokens":2`),
			"unstreamed answer": `{"max_tokens":300,"messages":[{"role":"user","content":"Hello"}]}`,
		} {
			t.Run(engine+" "+name, func(t *testing.T) {
				// Each takes twice hungAfter, and the engine has no slot for a canary.
				w := startWard(t, "rr", 2, sim.Config{Engine: engine, PrefillRate: 7000, DecodeStep: 10 * time.Millisecond, MaxBatch: 1})
				for range 2 {
					w.Post(kit.ChatPath, kit.ChatStream).OK(t)
				}
				w.Post(kit.ChatPath, body).OK(t)
				w.requireNoEjection()
			})
		}
	}
}

func TestClientsThatGiveUpOnAPrefillEjectNobody(t *testing.T) {
	w := startWard(t, "rr", 2, sim.Config{Engine: "trtllm", PrefillRate: 1000, DecodeStep: time.Millisecond})
	for range 3 {
		ctx, cancel := context.WithTimeout(t.Context(), hungAfter+hungAfter/5)
		first, second := w.Go(ctx, kit.ChatPath, longChat(`"stream":true`)), w.Go(ctx, kit.ChatPath, longChat(`"stream":true`))
		if (<-first).Err == nil || (<-second).Err == nil {
			t.Error("a prefill ended before its client gave up")
		}
		cancel()
	}
	w.requireNoEjection()
}

func TestAReplicaThatFailsEverythingIsEjectedUntilItAnswersAgain(t *testing.T) {
	for engine, status := range map[string]int{"vllm": http.StatusInternalServerError, "trtllm": http.StatusBadRequest} {
		t.Run(engine, func(t *testing.T) {
			w := startWard(t, "rr", 2, sim.Config{Engine: engine})
			w.engines[0].SetFaults(sim.Faults{Status: status})
			w.serveUntil("it is ejected", kit.Chat, w.has(routing.Failing, fleet.Ejected))
			if status == http.StatusInternalServerError {
				before := w.engines[0].Stats().Requests
				kit.Eventually(t, "it has failed several canaries", func() bool { return w.engines[0].Stats().Requests >= before+3 })
				kit.Equal(t, "ejections", w.Metric("warmgate_ejections_total"), 1)
			}
			w.recovers(kit.Chat)
		})
	}
}

func TestATensorRTWorkerThatReportsItsFailureAs400IsAvoided(t *testing.T) {
	for _, roles := range [][]config.Role{{config.Decode, config.Decode, config.Prefill}, {config.Prefill, config.Prefill, config.Decode}} {
		cfg := kit.Config(t)
		var engines []*sim.Engine
		for i, role := range roles {
			engines = append(engines, kit.Sim(t, sim.Config{Engine: "trtllm", Role: string(role)}))
			backend, err := config.ParseReplica(role, fmt.Sprintf("%s,name=%c", engines[i].URL(), 'a'+i))
			kit.Must(t, err)
			cfg.Backends = append(cfg.Backends, backend)
		}
		cfg.HealthInterval = time.Minute
		router := kit.StartReady(t, cfg)
		refused := router.Post(kit.ChatPath, `{"messages":[{"role":"user","content":"Hello"}],"nonsense":1}`)
		if refused.Status != http.StatusBadRequest || !strings.Contains(refused.Body, "nonsense") {
			t.Errorf("a bad request got %d %s", refused.Status, refused.Body)
		}
		engines[0].SetFaults(sim.Faults{Status: http.StatusBadRequest})
		before := engines[0].Stats().Requests
		for range 100 {
			router.Post(kit.ChatPath, kit.Chat).OK(t)
		}
		if got := engines[0].Stats().Requests - before; got == 0 || got > cfg.HealthFailures {
			t.Errorf("the %s was tried for %d of 100 requests", roles[0], got)
		}
	}
}

func TestAPromptThatFailsEverywhereEjectsNobody(t *testing.T) {
	for name, faults := range map[string]sim.Faults{"500": {Status: http.StatusInternalServerError}, "reset": {Reset: true}} {
		t.Run(name, func(t *testing.T) {
			w := startWard(t, "rr", 3, sim.Config{})
			for _, engine := range w.engines {
				engine.SetFaults(faults)
			}
			for range 60 {
				kit.Equal(t, "it fails", w.Post(kit.ChatPath, kit.Chat).Status >= http.StatusInternalServerError, true)
			}
			kit.Equal(t, "ejections", w.Metric("warmgate_ejections_total"), 0)
		})
	}
}

func TestNoMoreThanHalfAreEjectedForTheirWork(t *testing.T) {
	w := startWard(t, "rr", 4, sim.Config{})
	for _, engine := range w.engines[:3] {
		engine.SetFaults(sim.Faults{Hang: true})
	}
	for _, engine := range w.engines[:3] {
		for engine.Stats().Requests == 0 {
			ctx, cancel := context.WithTimeout(t.Context(), hungAfter/4)
			<-w.Go(ctx, kit.ChatPath, kit.Chat)
			cancel()
		}
	}
	kit.Eventually(t, "three are hung", func() bool { return w.Metric("warmgate_replica_symptom", `symptom="hung"`) == 3 })
	kit.Eventually(t, "status says why one stays", func() bool {
		return strings.Contains(w.Admin(http.MethodGet, "/api/v1/status", "").Body, "too few replicas would be left")
	})
	for range 4 {
		kit.Equal(t, "served by", w.Post(kit.ChatPath, kit.Chat).OK(t).Replica(), "d")
	}
	kit.Equal(t, "ejected", w.Metric("warmgate_replica_state", `state="ejected"`), 2)
}

func TestASlowReplicaLosesItsShareAndGetsItBack(t *testing.T) {
	for _, c := range []struct {
		policy, body string
		state        fleet.State
	}{{"least-load", kit.ChatStream, fleet.Ready}, {"prefix", kit.Chat, fleet.Ready}, {"rr", kit.ChatStream, fleet.Ejected}} {
		t.Run(c.policy, func(t *testing.T) {
			w := startWard(t, c.policy, 2, sim.Config{DecodeStep: 5 * time.Millisecond})
			w.engines[0].SetFaults(sim.Faults{Slowdown: 30})
			w.serveUntil("it is slow", c.body, w.has(routing.Slow, c.state))
			w.requireReason("times as slowly as its peers")
			if share := w.Metric("warmgate_replica_share", `replica="a"`); share > 0.5 {
				t.Errorf("its share is %g", share)
			}
			w.recovers(c.body)
		})
	}
}

func TestTrafficThatBypassesTheRouterSteersRequestsAway(t *testing.T) {
	for engine, policy := range map[string]string{"vllm": "rr", "sglang": "least-load"} {
		t.Run(engine, func(t *testing.T) {
			w := startWard(t, policy, 2, sim.Config{Engine: engine, DecodeStep: 5 * time.Millisecond})
			stored := w.Post("/v1/responses", `{"input":"Hello","max_output_tokens":1}`).OK(t)
			kit.Equal(t, "stored on", stored.Replica(), "a")
			ctx, stop := context.WithCancel(t.Context())
			var outsiders sync.WaitGroup
			for range 20 {
				outsiders.Go(func() {
					w.Do(ctx, http.MethodPost, w.engines[0].URL()+"/v1/completions", `{"prompt":"Hello","max_tokens":10000}`)
				})
			}
			kit.Eventually(t, "status counts them", func() bool {
				a := w.Replica("a")
				return strings.Contains(a.Reason, "busy with 20 requests") && (a.State == fleet.Ejected) == (policy == "rr")
			})
			w.Get("/v1/responses/" + gjson.Get(stored.Body, "id").Str).OK(t)
			for range 10 {
				kit.Equal(t, "served by", w.Post(kit.ChatPath, kit.Chat).OK(t).Replica(), "b")
			}
			stop()
			outsiders.Wait()
			w.recovers(kit.Chat)
		})
	}
}

func TestEventsWithNoTextShowThatAnEngineWorks(t *testing.T) {
	t.Parallel()
	var slot sync.Mutex
	engine := kit.NewMock(t, func(w http.ResponseWriter, _ *http.Request) {
		slot.Lock()
		defer slot.Unlock()
		for began := time.Now(); time.Since(began) < 2*hungAfter; time.Sleep(hungAfter / 20) {
			kit.Event(w, `{"tokens":[1]}`)
		}
	})
	cfg := kit.Config(t, engine.URL, kit.NewMock(t, nil).URL)
	cfg.Routing, cfg.HealthTimeout, cfg.HealthFailures = "rr", hungAfter, 10
	w := &ward{Router: kit.StartReady(t, cfg), t: t}
	kit.Equal(t, "served by", w.Post("/completion", `{"stream":true,"prompt":"Hello"}`).OK(t).Replica(), "a")
	w.requireNoEjection()
}

func TestAHangUnderAnAnswerOfAnyLengthIsFoundIfTheEngineHasRoomForACanary(t *testing.T) {
	for batch, reason := range map[int]string{8: "it is hung", 1: "which its long requests may explain"} {
		t.Run(reason, func(t *testing.T) {
			w := startWard(t, "rr", 2, sim.Config{Engine: "trtllm", MaxBatch: batch})
			w.engines[0].SetFaults(sim.Faults{Hang: true})
			reply := w.Go(t.Context(), kit.ChatPath, `{"messages":[{"role":"user","content":"Hello"}]}`)
			kit.Eventually(t, "status says so", func() bool { return strings.Contains(w.Replica("a").Reason, reason) })
			if batch == 1 {
				w.engines[0].SetFaults(sim.Faults{})
			}
			kit.Equal(t, "it has moved", (<-reply).OK(t).Replica() == "b", batch > 1)
		})
	}
}
