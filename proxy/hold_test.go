package proxy_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// sessionTurn is a chat that fills about a third of the cache below.
func sessionTurn(session int, stream bool) string {
	text := strings.Repeat(fmt.Sprintf("%d.", session), 50_000)
	return fmt.Sprintf(`{"stream":%t,"max_tokens":2,"messages":[{"role":"user","content":%q}]}`, stream, text)
}

func TestHeldStreamGetsCommentsIsShownAndEndsBeforeShutdown(t *testing.T) {
	for _, routing := range []string{"exact", "prefix"} {
		t.Run(routing, func(t *testing.T) {
			// With nothing streamed, the prefill rate stays at its default, and so the refill time is half a minute.
			engine := kit.Sim(t, sim.Config{Events: true, BlockSize: 256, Blocks: 1250})
			cfg := kit.ExactConfig(t, engine.URL())
			cfg.Routing = routing
			commentingOften(&cfg)
			router := kit.StartReady(t, cfg)
			if routing == "exact" {
				router.WaitExact()
			}
			kit.Eventually(t, "the cache's size is known", func() bool { return len(router.Status().Caches) == 1 })

			// Sessions evict one another until that is noticed, and then the engine keeps its requests for good.
			for turn := 0; !router.Status().Caches[0].Short; turn++ {
				if turn == 50 {
					t.Fatal("the caches were never found short")
				}
				router.Post(kit.ChatPath, sessionTurn(turn%6, false)).OK(t)
			}
			engine.SetFaults(sim.Faults{Stall: true})
			for session := range 6 {
				router.Go(t.Context(), kit.ChatPath, sessionTurn(session, false))
			}
			router.WaitMetric(3, "warmgate_held_requests")

			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, router.URL+kit.ChatPath, strings.NewReader(sessionTurn(7, true)))
			kit.Must(t, err)
			request.Header.Set("Content-Type", "application/json")
			reply, err := router.Client.Do(request)
			kit.Must(t, err)
			defer reply.Body.Close()
			stream := &openStream{Response: reply, t: t}
			stream.until(comment + comment)
			explained, _ := router.Explain(reply.Header.Get("X-Warmgate-Request-Id"))
			if !explained.Held || router.Metric("warmgate_held_requests") != 4 || router.Metric("warmgate_replicas_needed") < 1.5 {
				t.Fatalf("explained as %+v, among %+v", explained, router.Status().Caches)
			}

			stopped := make(chan error)
			go func() { stopped <- router.Stop(context.Background()) }()
			kit.Eventually(t, "nothing is held", func() bool { return router.Status().Caches[0].Held == 0 })
			engine.SetFaults(sim.Faults{})
			rest, err := io.ReadAll(reply.Body)
			kit.Must(t, err)
			kit.Must(t, <-stopped)
			if !strings.HasSuffix(string(rest), "data: [DONE]\n\n") {
				t.Errorf("the stream ended with %q", rest)
			}
		})
	}
}
