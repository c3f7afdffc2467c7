//go:build e2e && linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A tiered engine has tieredTokens on its device, and twice as many in host memory.
const tieredTokens = 512

func TestOffloadingVLLM(t *testing.T) {
	const bytesPerToken = 46_080 // of the model's KV in float32
	folder, err := filepath.Abs("python")
	must(t, err)
	settings := params{"spec_module_path": "vllm_offload", "spec_name": "Spec", "cpu_bytes_to_use": 2 * tieredTokens * bytesPerToken}
	config, err := json.Marshal(params{"kv_connector": "OffloadingConnector", "kv_role": "kv_both", "kv_connector_extra_config": settings})
	must(t, err)
	spec := vllm.withEnv("PYTHONPATH="+folder, "PYTHONDONTWRITEBYTECODE=1").withArgs("--kv-transfer-config", string(config),
		"--max-model-len", strconv.Itoa(tieredTokens), "--num-gpu-blocks-override", strconv.Itoa(tieredTokens/32+1))
	checkHostTier(t, "offloading", spec)
}

func TestHiCacheSGLang(t *testing.T) {
	script, err := filepath.Abs("python/sglang_hicache.py")
	must(t, err)
	spec := sglang.withArgs("--enable-hierarchical-cache", "--hicache-ratio", "2",
		"--hicache-io-backend", "direct", "--hicache-mem-layout", "layer_first",
		"--context-length", strconv.Itoa(tieredTokens), "--max-total-tokens", strconv.Itoa(tieredTokens))
	spec.args = slices.Replace(spec.args, 0, 2, script) // in the place of -m and its module
	checkHostTier(t, "hicache", spec)
}

// tieredPrompts are beginnings of a few texts, which together outgrow both of an engine's caches.
type tieredPrompts struct {
	random *rand.Rand
	texts  [7][]int
}

func newTieredPrompts() *tieredPrompts {
	p := &tieredPrompts{random: rand.New(rand.NewPCG(1, 1))}
	for i := range p.texts {
		p.texts[i] = slices.Clone(p.texts[0][:min(len(p.texts[0]), 40)]) // they branch within a block
		for len(p.texts[i]) < 256 {
			p.texts[i] = append(p.texts[i], 100+p.random.IntN(900))
		}
	}
	return p
}

func (p *tieredPrompts) next() []int {
	return p.texts[p.random.IntN(len(p.texts))][:192+8*p.random.IntN(9)]
}

// sendTiered returns the predicted and the reported count of cached tokens, and how many were to come from the tier.
func sendTiered(t *testing.T, r *router, as endpoint, prompt []int) (predicted, reported, below int64) {
	body, err := json.Marshal(params{"model": model, "prompt": prompt, "temperature": 0, "max_tokens": 2})
	must(t, err)
	answer := as.fetch(t, http.MethodPost, "/v1/completions", string(body)).ok(t)
	explained := r.admin.fetch(t, http.MethodGet, "/api/v1/requests/"+answer.header.Get("X-Warmgate-Request-Id"), "").ok(t).body
	winner := explained.Get("candidates.0")
	if winner.Get("match").String() != "exact" {
		t.Errorf("it was not routed exactly: %s", explained.Raw)
	}
	return winner.Get("predicted_cached_tokens").Int(), completions.tokensOf(answer).cached, winner.Get("lower_tier_tokens").Int()
}

// checkHostTier holds the router's predictions to the engine's counts. With -capture, it keeps the history under that name.
func checkHostTier(t *testing.T, name string, spec engineSpec) {
	buildWarmgate(t)
	e := startEngines(t, spec)[0]
	flags := []string{"--tokenizer", installed(t, "model")}
	if *captureFlag {
		flags = append(flags, sharedCache...) // The history's steps name no salt.
	}
	r := startRouter(t, []*engine{e}, flags...)
	r.awaitStatus(t, e, "cache.routing", "exact")
	prompts := newTieredPrompts()

	var history bytes.Buffer
	var loads int
	for i := range 40 {
		prompt, batches := prompts.next(), r.awaitEvents(t, e)
		predicted, reported, below := sendTiered(t, r, r.alice, prompt)
		if predicted != reported {
			t.Errorf("request %d: predicted %d with %d from the tier, and the engine had %d of %d", i, predicted, below, reported, len(prompt))
		}
		if below > 0 {
			loads++
		}
		must(t, json.NewEncoder(&history).Encode(params{"batches": batches, "tokens": prompt, "cached_tokens": reported}))
	}
	t.Logf("one at a time, %d of 40 requests loaded blocks: %s", loads, r.status(t, e).Get("cache.lower_tiers").Raw)
	if *captureFlag {
		must(t, os.WriteFile(filepath.Join("..", "internal", "engine", "testdata", e.spec.kind, name+"_history.jsonl"), history.Bytes(), 0o600))
	}

	const clients, each = 3, 12
	var equal atomic.Int64
	var running sync.WaitGroup
	for client := range clients {
		var own [each][]int
		for i := range own {
			own[i] = prompts.next()
		}
		running.Go(func() {
			t.Run(fmt.Sprint("client ", client), func(t *testing.T) {
				for _, prompt := range own {
					if predicted, reported, _ := sendTiered(t, r, r.alice, prompt); predicted == reported {
						equal.Add(1)
					}
				}
			})
		})
	}
	running.Wait()
	cache := r.status(t, e).Get("cache")
	host := cache.Get(`lower_tiers.#(name=="host")`)
	t.Logf("from %d clients, %d of %d predictions were equal: %s", clients, equal.Load(), clients*each, host.Raw)
	if loads < 10 || 2*equal.Load() < clients*each || cache.Get("drifts").Int() > 0 {
		t.Errorf("want 10 loads, half of the concurrent predictions equal, and no drift: %s", cache.Raw)
	}
	if price := host.Get("price").Float(); price >= 0.5 {
		t.Errorf("a copy in memory has the price %v, no lower than the default", price)
	}
	// A page beyond the ratio is SGLang's rounding.
	if tokens := host.Get("tokens").Int(); tokens <= tieredTokens || tokens > 2*tieredTokens+16 || host.Get("timed_loads").Int() == 0 {
		t.Errorf("want a tier that holds more than the device but no more than it can, with timed loads: %s", host.Raw)
	}
	if !*captureFlag {
		t.Run("tenants", func(t *testing.T) { checkTierIsPrivate(t, r, e) })
	}
}

// checkTierIsPrivate has a second tenant send a prompt that only the lower tier still holds.
func checkTierIsPrivate(t *testing.T, r *router, e *engine) {
	send := func(as endpoint, token, length int) (predicted, reported, below int64) {
		r.awaitEvents(t, e)
		return sendTiered(t, r, as, slices.Repeat([]int{token}, length))
	}
	const length = 130
	send(r.alice, 2000, length)
	send(r.alice, 2001, tieredTokens/2)
	send(r.alice, 2002, tieredTokens/2)
	if predicted, reported, _ := send(r.bob, 2000, length); predicted != 0 || reported != 0 {
		t.Errorf("bob had %d tokens cached, and %d predicted", reported, predicted)
	}
	if predicted, reported, below := send(r.alice, 2000, length); predicted != reported || below < length-2 {
		t.Errorf("alice had %d tokens cached, and %d predicted, %d of them from the tier", reported, predicted, below)
	}
}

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
