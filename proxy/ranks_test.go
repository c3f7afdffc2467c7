package proxy_test

import (
	"context"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestOnlyARequestThatTheEnginePinsHasAPrediction(t *testing.T) {
	for _, c := range []struct {
		engine, path, body string
		pinned             bool
	}{
		{"vllm", "/v1/responses", `{"input":"Hello","max_output_tokens":1}`, false},
		{"vllm", "/v1/messages", kit.Chat, true},
		{"sglang", "/v1/responses", `{"input":"Hello","max_output_tokens":1}`, true},
		{"sglang", "/v1/messages", kit.Chat, true},
	} {
		engine := kit.Sim(t, sim.Config{Engine: c.engine, Ranks: 2, Events: true})
		cfg := kit.ExactConfig(t, engine.URL())
		cfg.SessionHeader = "X-Session"
		router := kit.Start(t, cfg)
		router.WaitExact()
		resume := router.PauseAttestation()
		before := engine.RankStats(0).Requests
		for range 4 {
			reply := router.Post(c.path, c.body, "X-Session: one").OK(t)
			kit.Equal(t, c.engine+c.path+" has a prediction", reply.Header.Get("X-Warmgate-Prediction") != "", c.pinned)
		}
		kit.Equal(t, c.engine+c.path+" stays on one rank", (engine.RankStats(0).Requests-before)%4 == 0, c.pinned)
		resume()
	}
}

func TestARequestForManyChoicesWeighsAsThatMany(t *testing.T) {
	busy := kit.Sim(t, sim.Config{Faults: sim.Faults{Stall: true}})
	other := kit.Sim(t, sim.Config{Faults: sim.Faults{Stall: true}})
	router := kit.StartReady(t, kit.Config(t, busy.URL(), other.URL()))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	router.Go(ctx, kit.ChatPath, `{"n":16384,"messages":[{"role":"user","content":"Hello"}]}`)
	kit.Eventually(t, "the first replica has it", func() bool { return busy.Stats().Stalled == 1 })
	for range 8 {
		router.Go(ctx, kit.ChatPath, kit.Chat)
	}
	kit.Eventually(t, "the other has all the rest", func() bool { return other.Stats().Stalled == 8 })
}
