//go:build e2e && linux

package e2e

import (
	"testing"
	"time"
)

// DecodeBenchConnector stands in for LMCache. Through the same interface, it claims to hold every
// prompt, and it publishes no events. The KV that it loads is made up, so the answers mean nothing.
func TestSilentLowerTierVLLM(t *testing.T) {
	buildWarmgate(t)
	engines := startEngines(t, vllm.withArgs("--kv-transfer-config", `{"kv_connector":"DecodeBenchConnector","kv_role":"kv_both"}`))
	r := startRouter(t, engines, "--tokenizer", installed(t, "model"))
	r.awaitExact(t, engines...)
	for seed := range uint64(48) {
		got := newDialogue(seed).next(t, r)
		if got.route != "exact" || got.predicted != "0" || got.cached < got.prompt-1 {
			t.Fatalf("want an exact route and a hit that no event foretold, have %+v", got)
		}
	}
	// Drift is declared only once the events are overdue, so some replies must come after that.
	last := time.Now()
	for seed := uint64(0); time.Since(last) < 6*time.Second; seed++ {
		newDialogue(seed).next(t, r)
	}
	if cache := r.status(t, engines[0]).Get("cache"); cache.Get("routing").String() != "exact" || cache.Get("drifts").Int() > 0 {
		t.Errorf("the replica was demoted: %s", cache.Raw)
	}
}
