package feed

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/sim"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// The simulator shares no code with the feed. One prompt comes before the feed starts, and the rest evict it.
func TestFeedMirrorsEachSimulatedEngine(t *testing.T) {
	for _, cfg := range []sim.Config{
		{Engine: "vllm"}, {Engine: "vllm", EventForm: "array"}, {Engine: "sglang"}, {Engine: "sglang", EventForm: "array"}, {Engine: "trtllm"},
	} {
		t.Run(cfg.Engine+" "+cfg.EventForm, func(t *testing.T) {
			cfg.Models, cfg.Instant, cfg.Events, cfg.BlockSize, cfg.Blocks = []string{"m"}, true, true, 4, 8
			simulated, err := sim.Start("127.0.0.1:0", cfg)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { simulated.Close() })
			client := engine.Client{Root: simulated.URL(), Transport: &http.Transport{DisableKeepAlives: true}}
			ask := func(first uint32) []kvcache.Key {
				tokens := []uint32{first, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22}
				body := fmt.Sprintf(`{"model":"m","max_tokens":1,"prompt":%s}`, strings.ReplaceAll(fmt.Sprint(tokens), " ", ","))
				reply, err := (&http.Client{Transport: client.Transport}).Post(client.Root+"/v1/completions", "application/json", strings.NewReader(body))
				if err != nil {
					t.Fatal(err)
				}
				defer reply.Body.Close()
				answer, _ := io.ReadAll(reply.Body)
				if reply.StatusCode != http.StatusOK {
					t.Fatalf("%s: %s", reply.Status, answer)
				}
				return kvcache.Keys(nil, kvcache.Root("", ""), tokens, cfg.BlockSize)
			}

			early := ask(30)
			cache, err := client.Cache(t.Context(), inference.Engine(cfg.Engine))
			if err != nil {
				t.Fatal(err)
			}
			f := follow(t, Config{Kind: inference.Engine(cfg.Engine), Client: client, Sources: cache.Sources})
			index := f.cfg.Indexes[0]
			f.await("the early prompt", func(s Status) bool { return s.Connected && index.Match(early) == 3 })
			for first := range uint32(4) {
				keys := ask(31 + first)
				f.await("a later prompt", func(Status) bool { return index.Match(keys) == 3 })
			}
			if stats := index.Stats(); index.Match(early) != 0 || stats.History != kvcache.Complete || stats.Inexact {
				t.Errorf("%d evicted blocks match in %+v", index.Match(early), stats)
			}
		})
	}
}
