//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
)

// adapter is the one that engines start with.
const adapter = "pirate"

// adapterCacheTokens leaves room for all chats, since evictions under load cannot be predicted exactly.
const adapterCacheTokens = 4 * cacheTokens

// A loraFleet is an engine with adapters behind a router.
type loraFleet struct {
	*audit
	engine *engine
	// spell gives the name by which the engine itself applies an adapter.
	spell func(adapter string) string
}

func startLoRAFleet(t *testing.T, spec engineSpec, spell func(string) string) *loraFleet {
	t.Helper()
	buildWarmgate(t)
	f := &loraFleet{audit: &audit{fleet: &fleet{sdk: startSDK(t), engines: startEngines(t, spec)}}, spell: spell}
	f.engine = f.engines[0]
	// No health check comes in time to read the list of models.
	f.start(t, "--tokenizer", installed(t, "model"), "--health-interval", "10m", "--health-timeout", "30s")
	return f
}

func TestAdaptersVLLM(t *testing.T) {
	given, onDemand := t.TempDir(), t.TempDir()
	writeAdapter(t, given, 1)
	spec := vllm.
		withArgs("--enable-lora", "--max-loras", "2", "--max-lora-rank", strconv.Itoa(adapterRank), "--lora-modules", adapter+"="+given,
			"--num-gpu-blocks-override", strconv.Itoa(adapterCacheTokens/32+1)).
		withEnv("VLLM_ALLOW_RUNTIME_LORA_UPDATING=1", "VLLM_PLUGINS=lora_filesystem_resolver", "VLLM_LORA_RESOLVER_CACHE_DIR="+onDemand)
	f := startLoRAFleet(t, spec, func(name string) string { return name })
	f.runCommonChecks(t, "/v1/load_lora_adapter", apis...)
	t.Run("loaded on demand", func(t *testing.T) {
		writeAdapter(t, filepath.Join(onDemand, "poet"), 3)
		f.checkAnswer(t, chat, false, "poet")
		f.checkCache(t, "poet")
	})
	t.Run("outside the resolver's folder", func(t *testing.T) {
		f.checkUnknown(t, given)
		f.checkUnknown(t, "../"+filepath.Base(given))
	})
}

func TestAdaptersSGLang(t *testing.T) {
	given := t.TempDir()
	writeAdapter(t, given, 1)
	unpinned, err := filepath.Abs("python/unpinned")
	must(t, err)
	spec := sglang.
		withArgs("--enable-lora", "--lora-backend", "torch_native", "--lora-paths", adapter+"="+given,
			"--max-total-tokens", strconv.Itoa(adapterCacheTokens), "--admin-api-key", engineKey).
		withEnv("PYTHONPATH="+unpinned, "PYTHONDONTWRITEBYTECODE=1")
	f := startLoRAFleet(t, spec, func(name string) string { return model + ":" + name })
	f.runCommonChecks(t, "/load_lora_adapter", chat, completions, messages)
	t.Run("the engine ignores a bare name", func(t *testing.T) {
		if bare, base := f.direct(t, chat, false, adapter), f.direct(t, chat, false, model); bare != base {
			t.Errorf("by the adapter's name %q, and the base model %q", bare, base)
		}
	})
	t.Run("responses are refused", func(t *testing.T) {
		if adapted, base := f.direct(t, responses, false, f.spell(adapter)), f.direct(t, responses, false, model); adapted != base {
			t.Errorf("the engine now applies adapters there: %q, and the base model %q", adapted, base)
		}
		r := f.sdk.call(t, f.router.alice, responses.method, responses.request(false, params{"model": adapter}))
		if r.status != http.StatusBadRequest {
			t.Errorf("want 400, have %d %s", r.status, r.body.Raw)
		}
	})
}

func (f *loraFleet) runCommonChecks(t *testing.T, loadPath string, served ...api) {
	for _, a := range served {
		for _, form := range forms {
			t.Run(a.name+" "+form.name, func(t *testing.T) { f.checkAnswer(t, a, form.stream, adapter) })
		}
	}
	t.Run("after its base model's name", func(t *testing.T) {
		routed := chat.textOf(f.ask(t, chat, false, params{"model": model + ":" + adapter}))
		if direct := f.direct(t, chat, false, f.spell(adapter)); routed != direct {
			t.Errorf("routed %q, direct %q", routed, direct)
		}
	})
	t.Run("cache", func(t *testing.T) { f.checkCache(t, adapter) })
	t.Run("concurrent chats", f.checkConcurrentChats)
	t.Run("just loaded", func(t *testing.T) {
		dir := t.TempDir()
		writeAdapter(t, dir, 2)
		f.checkUnknown(t, "robot")
		body, err := json.Marshal(params{"lora_name": "robot", "lora_path": dir})
		must(t, err)
		f.engine.fetch(t, http.MethodPost, loadPath, string(body)).ok(t)
		f.checkAnswer(t, chat, false, "robot")
	})
	t.Run("unknown", func(t *testing.T) { f.checkUnknown(t, model+":nobody") })
}

func (f *loraFleet) direct(t *testing.T, a api, stream bool, name string) string {
	t.Helper()
	return a.textOf(f.sdk.call(t, f.engine.endpoint, a.method, a.request(stream, params{"model": name})).ok(t))
}

// checkAnswer asks the router first, since a direct call would load an adapter that is loaded on demand.
func (f *loraFleet) checkAnswer(t *testing.T, a api, stream bool, name string) {
	t.Helper()
	routed := a.textOf(f.ask(t, a, stream, params{"model": name}))
	direct, base := f.direct(t, a, stream, f.spell(name)), f.direct(t, a, stream, model)
	t.Logf("routed %q, direct %q, base model %q", routed, direct, base)
	if routed != direct || direct == base || direct == "" {
		t.Error("want the adapter's own text, and not the base model's")
	}
}

func (f *loraFleet) checkUnknown(t *testing.T, name string) {
	t.Helper()
	r := f.router.alice.postChat(t, chat.request(false, params{"model": name}))
	if r.status != http.StatusNotFound || r.body.Get("error.code").String() != "model_not_found" {
		t.Errorf("%s: want the router's 404, have %d %s", name, r.status, r.body.Raw)
	}
}

// checkCache continues one chat with the adapter, with the base model, and with the adapter again.
func (f *loraFleet) checkCache(t *testing.T, name string) {
	t.Helper()
	f.router.awaitEvents(t, f.engine)
	d := newDialogue(1)
	d.extra = params{"model": name}
	f.next(t, d)
	f.requireHit(t, d)
	adapted := d.last

	d.extra = nil
	if got := f.next(t, d); got.cached != 0 {
		t.Errorf("the base model found the adapter's blocks: %+v", got)
	}
	d.extra = params{"model": model + ":" + name}
	if got := f.next(t, d); got.cached == 0 || f.lost(t, adapted, got) > 0 {
		t.Errorf("%+v did not find the prompt of %+v", got, adapted)
	}
}

// checkConcurrentChats runs pairs of chats that begin alike, one on the adapter and one on the base model.
func (f *loraFleet) checkConcurrentChats(t *testing.T) {
	const pairs, turns = 3, 3
	var mu sync.Mutex
	var run concurrentRun
	var chats sync.WaitGroup
	for seed := range uint64(pairs) {
		opening := newDialogue(seed).messages[0]
		for _, name := range []string{adapter, model} {
			chats.Go(func() {
				t.Run(fmt.Sprint(name, " ", seed), func(t *testing.T) {
					d := newDialogue(seed)
					d.messages[0], d.extra = opening, params{"model": name}
					for range turns {
						got := d.next(t, f.router)
						mu.Lock()
						run.add(t, got)
						mu.Unlock()
					}
				})
			})
		}
	}
	chats.Wait()
	const total = 2 * pairs * turns
	t.Logf("%d of %d predictions equal the engine's count; hit rate %.1f%%", run.equal, total, 100*run.used.hitRate())
	// A turn can overtake the events of the last block that the turn before it generated.
	if run.tooHigh > 0 || run.equal < total-2 || run.used.hitRate() < 0.4 {
		t.Errorf("want no prediction too high, at most two too low, and the later turns cached; have %+v", run)
	}
	if cache := f.router.status(t, f.engine).Get("cache"); cache.Get("routing").String() != "exact" || cache.Get("drifts").Int() > 0 {
		t.Errorf("the replica was demoted: %s", cache.Raw)
	}
}
