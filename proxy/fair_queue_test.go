package proxy_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// No setting says that the engine has two slots.
func TestAFloodWaitsInTheRouterAndALightTenantPassesIt(t *testing.T) {
	const flood = 200
	for _, kind := range []string{"vllm", "sglang", "trtllm"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			engine := kit.Sim(t, sim.Config{Engine: kind, MaxBatch: 2, DecodeStep: 20 * time.Millisecond})
			cfg := kit.Config(t, "http://"+engine.Addr())
			cfg.APIKeys = []config.APIKey{{Name: "batch", Secret: "batch"}, {Name: "chat", Secret: "chat"}}
			r := kit.StartReady(t, cfg)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			for range flood {
				r.Go(ctx, kit.ChatPath, strings.Replace(kit.Chat, `"max_tokens":4`, `"max_tokens":10`, 1), "Authorization: Bearer batch")
			}
			kit.Eventually(t, "the router has found the engine's limit", func() bool {
				status := r.Status()
				return status.Replicas[0].Limit <= 4 && status.Replicas[0].Limit > 0 && status.Queued > flood/2
			})
			r.Post(kit.ChatPath, kit.ChatStream, "Authorization: Bearer chat").OK(t)
			if sent := engine.Stats().Requests; sent > flood/2 {
				t.Errorf("%d of the flood went to the engine before the other tenant had its answer", sent)
			}
		})
	}
}
