package app_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/result"
)

// measuredAt claims that a simulator is real, since a router refuses simulated results.
func measuredAt(engines ...*sim.Engine) *result.Subject {
	s := &result.Subject{Model: sim.DefaultModel, Engine: "vllm", EngineVersion: sim.Version, Topology: "converged"}
	for _, e := range engines {
		s.URLs = append(s.URLs, e.URL())
	}
	return s
}

func saved(t *testing.T, r result.Result) []string {
	var content bytes.Buffer
	path := filepath.Join(t.TempDir(), "measured.json")
	kit.Must(t, result.Encode(&content, r))
	kit.Must(t, result.WriteFile(path, content.Bytes()))
	return []string{path}
}

func lengths(t *testing.T, limits map[*sim.Engine]int) []string {
	c := &result.Context{Schema: result.ContextSchema}
	for e, limit := range limits {
		c.Rows = append(c.Rows, result.ContextRow{Model: sim.DefaultModel, Status: result.ContextSuccess, MaxContext: limit, Subject: measuredAt(e)})
	}
	return saved(t, c)
}

func chatOf(words, maxTokens int) string {
	return fmt.Sprintf(`{"model":"sim-model","max_tokens":%d,"messages":[{"role":"user","content":"%s"}]}`, maxTokens, strings.Repeat(" the", words))
}

func TestALongPromptGoesOnlyWhereItFits(t *testing.T) {
	for _, routing := range []string{"rr", "least-load", "prefix", "exact"} {
		t.Run(routing, func(t *testing.T) {
			small, large := kit.Sim(t, sim.Config{Instant: true, Events: true}), kit.Sim(t, sim.Config{Instant: true, Events: true})
			cfg := kit.ExactConfig(t, small.URL(), large.URL())
			cfg.Routing, cfg.Capacity = routing, lengths(t, map[*sim.Engine]int{small: 2000, large: 8000})
			r := kit.StartReady(t, cfg)
			if routing == "exact" {
				r.WaitExact()
			}
			for _, body := range []string{chatOf(2100, 1), chatOf(2200, 1), chatOf(10, 2100), chatOf(11, 2100), chatOf(7000, 1)} {
				kit.Equal(t, "replica", r.Post(kit.ChatPath, body).OK(t).Replica(), "b")
			}
			kit.Eventually(t, "a short prompt goes to the small one", func() bool { return r.Post(kit.ChatPath, kit.Chat).OK(t).Replica() == "a" })
			tooLong := r.Post(kit.ChatPath, chatOf(9000, 1))
			if routing == "exact" {
				tooLong.Refused(t, 400, "context_length_exceeded")
			} else {
				kit.Equal(t, "an estimate is left to the longest engine", tooLong.OK(t).Replica(), "b")
			}
		})
	}
}

func TestAnEstimatesMarginDoesNotForbidARetry(t *testing.T) {
	small, large := kit.Sim(t, sim.Config{Instant: true}), kit.Sim(t, sim.Config{Instant: true, Faults: sim.Faults{Status: 503}})
	cfg := kit.Config(t, small.URL(), large.URL())
	cfg.Routing, cfg.Capacity = "least-load", lengths(t, map[*sim.Engine]int{small: 2000, large: 8000})
	r := kit.StartReady(t, cfg)
	kit.Equal(t, "one that cannot fit the other", r.Post(kit.ChatPath, chatOf(3000, 1)).Status, 503)
	kit.Equal(t, "replica", r.Post(kit.ChatPath, chatOf(1000, 1)).OK(t).Replica(), "a")
	kit.Equal(t, "requests to the large one", large.Stats().Requests, 2)
}

func TestALongPromptNeedsRoomInBothRoles(t *testing.T) {
	cfg, limits := kit.Config(t), map[*sim.Engine]int{}
	for i, role := range []config.Role{config.Prefill, config.Prefill, config.Decode, config.Decode} {
		e := kit.Sim(t, sim.Config{Instant: true, Role: string(role)})
		backend, err := config.ParseReplica(role, fmt.Sprintf("%s,name=%c", e.URL(), 'a'+i))
		kit.Must(t, err)
		cfg.Backends, limits[e] = append(cfg.Backends, backend), []int{2000, 8000}[i%2]
	}
	cfg.Capacity = lengths(t, limits)
	r := kit.StartReady(t, cfg)
	for range 4 {
		reply := r.Post(kit.ChatPath, chatOf(2100, 1)).OK(t)
		kit.Equal(t, "pair", reply.Header.Get("X-Warmgate-Prefill")+reply.Replica(), "bd")
	}
}

func TestAdmissionHoldsAReplicaAtItsMeasuredLoad(t *testing.T) {
	e := kit.Sim(t, sim.Config{Instant: true, Faults: sim.Faults{Stall: true}})
	load := &result.Load{Schema: result.LoadSchema, Status: "PASS", Subject: *measuredAt(), Capacity: &result.Capacity{Rate: 1, InFlightPerReplica: 2}}
	cfg := kit.Config(t, e.URL())
	r := kit.StartReady(t, cfg)
	cfg.Capacity = saved(t, load)
	kit.Must(t, r.Reload(cfg))
	kit.Eventually(t, "the limit applies", func() bool { return r.Replica("a").Capacity != nil })

	var replies []<-chan kit.Reply
	for range 5 {
		replies = append(replies, r.Go(t.Context(), kit.ChatPath, kit.Chat))
	}
	r.WaitMetric(3, "warmgate_queued_requests")
	kit.Equal(t, "in flight", r.Replica("a").InFlight, 2)

	load.Subject.EngineVersion = "0.1"
	cfg.Capacity = saved(t, load)
	kit.Must(t, r.Reload(cfg))
	r.WaitMetric(0, "warmgate_queued_requests")
	if refused := r.Replica("a").Capacity.Refused; len(refused) != 1 || !strings.Contains(refused[0], cfg.Capacity[0]+": it was measured on vllm 0.1") {
		t.Errorf("refused: %q", refused)
	}
	e.SetFaults(sim.Faults{})
	for _, reply := range replies {
		(<-reply).OK(t)
	}
}

func TestReplicasAreHeldToTheContextsThatTheyList(t *testing.T) {
	for _, routing := range []string{"rr", "least-load", "prefix", "exact"} {
		t.Run(routing, func(t *testing.T) {
			short := kit.Sim(t, sim.Config{Events: true, MaxModelLen: 8 << 10, Adapters: []string{"sql"}})
			long := kit.Sim(t, sim.Config{Events: true, MaxModelLen: 128 << 10, Adapters: []string{"sql"}})
			cfg := kit.ExactConfig(t, short.URL(), long.URL())
			cfg.Routing = routing
			r := kit.StartReady(t, cfg)
			if routing == "exact" {
				r.WaitExact()
			}
			adapted := strings.Replace(chatOf(9000, 1), sim.DefaultModel, "sql", 1)
			longOnes := []string{chatOf(9000, 1), chatOf(9001, 1), chatOf(10, 9000), adapted, adapted}
			for _, body := range longOnes {
				kit.Equal(t, "replica", r.Post(kit.ChatPath, body).OK(t).Replica(), "b")
			}
			tooLong := r.Post(kit.ChatPath, chatOf(10, 200<<10))
			kit.Equal(t, "what fits nowhere is refused by the longest engine", fmt.Sprint(tooLong.Status, tooLong.Replica()), "400b")

			kit.Must(t, long.Close())
			r.WaitState("b", fleet.Ejected)
			for _, body := range longOnes {
				r.Post(kit.ChatPath, body).Refused(t, 503, "no_ready_replica")
			}
			r.Post(kit.ChatPath, chatOf(6000, 1)).OK(t)
			input := `"` + strings.Repeat(" the", 5000) + `"`
			r.Post("/v1/embeddings", `{"input":[`+input+`,`+input+`]}`).OK(t)
			r.Post("/v1/completions", `{"max_tokens":1,"prompt":[`+input+`,`+input+`]}`).OK(t)
			truncated := strings.Replace(chatOf(9000, 1), "{", `{"truncate_prompt_tokens":100,`, 1)
			kit.Equal(t, "replica of a prompt that the engine may cut", r.Post(kit.ChatPath, truncated).Replica(), "a")
		})
	}
}

func TestAMeasuredLengthIsNotForgottenWhileItsReplicaIsDown(t *testing.T) {
	small, large := kit.Sim(t, sim.Config{Events: true}), kit.Sim(t, sim.Config{Events: true})
	cfg := kit.ExactConfig(t, small.URL(), large.URL())
	cfg.Capacity = lengths(t, map[*sim.Engine]int{small: 2000, large: 8000})
	r := kit.StartReady(t, cfg)
	r.WaitExact()
	kit.Must(t, large.Close())
	r.WaitState("b", fleet.Ejected)
	r.Post(kit.ChatPath, chatOf(3000, 1)).Refused(t, 503, "no_ready_replica")
	r.Post(kit.ChatPath, chatOf(9000, 1)).Refused(t, 400, "context_length_exceeded")
}

func TestLikeContextsShareLongPrompts(t *testing.T) {
	for _, contexts := range [][2]int{{8000, 8000}, {8000, 8192}} {
		cfg := kit.Config(t, kit.Sim(t, sim.Config{MaxModelLen: contexts[0]}).URL(), kit.Sim(t, sim.Config{MaxModelLen: contexts[1]}).URL())
		cfg.Routing = "rr"
		r := kit.StartReady(t, cfg)
		if first := r.Post(kit.ChatPath, chatOf(6000, 1)).OK(t).Replica(); first == r.Post(kit.ChatPath, chatOf(6000, 1)).OK(t).Replica() {
			t.Errorf("with contexts of %v, %s got both", contexts, first)
		}
		if reply := r.Post(kit.ChatPath, chatOf(9000, 1)); reply.Status != 400 || !strings.Contains(reply.Body, "This model's maximum context length") {
			t.Errorf("want the engine's own error, got %d %s", reply.Status, reply.Body)
		}
	}
}

func TestAShortPairDoesNotLimitALongConvergedReplica(t *testing.T) {
	cfg := kit.Config(t, kit.Sim(t, sim.Config{}).URL())
	for _, role := range []config.Role{config.Prefill, config.Decode} {
		backend, err := config.ParseReplica(role, kit.Sim(t, sim.Config{Role: string(role), MaxModelLen: 2000}).URL())
		kit.Must(t, err)
		cfg.Backends = append(cfg.Backends, backend)
	}
	cfg.Routing = "rr"
	r := kit.StartReady(t, cfg)
	for range 2 {
		kit.Equal(t, "replica", r.Post(kit.ChatPath, chatOf(3000, 1)).OK(t).Replica(), "a")
	}
}
