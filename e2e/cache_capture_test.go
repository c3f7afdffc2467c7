//go:build e2e && linux

package e2e

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// TestCaptureCacheHistory records prompts, the engine's count of their cached tokens, and its raw events.
func TestCaptureCacheHistory(t *testing.T) {
	if !*captureFlag {
		t.Skip("rewrites committed files; pass -capture")
	}
	engines := startEngines(t,
		vllm.withArgs("--max-model-len", "256", "--num-gpu-blocks-override", "13"),
		sglang.withArgs("--context-length", "256", "--max-total-tokens", "384"))
	for _, e := range engines {
		dir := filepath.Join("..", "internal", "engine", "testdata", e.spec.kind)
		must(t, os.MkdirAll(dir, 0o750))
		must(t, os.WriteFile(filepath.Join(dir, "cache_history.jsonl"), cacheHistory(t, e), 0o600))
	}
}

func cacheHistory(t *testing.T, e *engine) []byte {
	var history bytes.Buffer
	random := rand.New(rand.NewPCG(1, 1))
	texts := make([][]int, 3)
	for i := range texts {
		texts[i] = slices.Clone(texts[0][:min(len(texts[0]), 40)]) // they branch within a block
		for len(texts[i]) < 192 {
			texts[i] = append(texts[i], 100+random.IntN(900))
		}
	}
	for range 30 {
		// Some prompts end at a block's edge, where the engine computes a cached block again.
		prompt := texts[random.IntN(len(texts))][:64+8*random.IntN(17)]
		request := params{"model": model, "prompt": prompt, "temperature": 0, "max_tokens": 10}
		step := params{"tokens": prompt}
		if random.IntN(4) == 0 {
			request["cache_salt"], step["salt"] = "tenant", "tenant"
		}
		step["batches"] = e.newBatches(t)
		body, err := json.Marshal(request)
		must(t, err)
		step["cached_tokens"] = completions.tokensOf(e.fetch(t, http.MethodPost, "/v1/completions", string(body)).ok(t)).cached
		must(t, json.NewEncoder(&history).Encode(step))
	}
	return history.Bytes()
}
