package proxy_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// startMixed starts a router before engines that may all differ.
func startMixed(t *testing.T, prefills, decoders []sim.Config, tune ...func(*splitFleet)) *splitFleet {
	t.Helper()
	start := func(f *splitFleet) {
		for _, cfg := range prefills {
			f.prefills = append(f.prefills, startWorker(t, cfg, config.Prefill))
		}
		for _, cfg := range decoders {
			f.decoders = append(f.decoders, startWorker(t, cfg, config.Decode))
		}
		f.configure()
	}
	return startSplit(t, sim.Config{}, 0, 0, append([]func(*splitFleet){start}, tune...)...)
}

func checkingOften(f *splitFleet) { f.config.HealthInterval = 100 * time.Millisecond }

func (f *splitFleet) waitPairing(name, want string) {
	f.t.Helper()
	kit.Eventually(f.t, name+"'s pairing says: "+want, func() bool {
		have := f.Replica(name).Pairing
		return have == want || want != "" && strings.Contains(have, want)
	})
}

const snapshots = "/hub/models--org--llama/snapshots/"

var commitA, commitB = strings.Repeat("a", 40), strings.Repeat("b", 40)

func TestOnlyEnginesThatCanShareBlocksArePaired(t *testing.T) {
	type c = sim.Config
	for name, test := range map[string]struct {
		engine           string
		prefill, decoder sim.Config
		difference       string // empty if they are paired
	}{
		"other weights":       {"sglang", c{ModelPath: "org/base"}, c{ModelPath: "org/tuned"}, "models under one name (org/base, org/tuned)"},
		"other folders":       {"sglang", c{ModelPath: "/m/base"}, c{ModelPath: "/m/tuned"}, "models under one name (/m/base, /m/tuned)"},
		"vLLM, other folders": {"vllm", c{ModelPath: "/m/base"}, c{ModelPath: "/m/tuned"}, "models under one name (/m/base, /m/tuned)"},
		"other revisions":     {"sglang", c{ModelPath: "org/llama"}, c{ModelPath: "org/llama", Revision: "v2"}, "revisions of the model (main, v2)"},
		"other snapshots":     {"vllm", c{ModelPath: snapshots + commitA}, c{ModelPath: snapshots + commitB}, "revisions of the model"},
		"weight versions":     {"sglang", c{WeightVersion: "7"}, c{WeightVersion: "8"}, "weight versions (7, 8)"},
		"one model, moved":    {"sglang", c{ModelPath: "/mnt/llama"}, c{ModelPath: "/data/models/llama/"}, ""},
		"one commit, cached":  {"sglang", c{ModelPath: snapshots + commitA}, c{ModelPath: "org/llama", Revision: commitA}, ""},
		"moved, under NIXL":   {"vllm", c{ModelPath: "/mnt/llama"}, c{ModelPath: "/data/llama"}, "model paths (/mnt/llama, /data/llama), which NIXL refuses"},

		"vLLM's cache type":   {"vllm", c{CacheType: "fp8"}, c{}, "values of --kv-cache-dtype (fp8, auto)"},
		"SGLang's cache type": {"sglang", c{}, c{CacheType: "fp8_e4m3"}, "values of --kv-cache-dtype (auto, fp8_e4m3)"},
		"vLLM's versions":     {"vllm", c{EngineVersion: "0.31.0"}, c{EngineVersion: "0.32.0"}, "engine versions (0.31.0, 0.32.0)"},
		"SGLang's versions":   {"sglang", c{EngineVersion: "1.0.0"}, c{EngineVersion: "1.0.1"}, ""},
		"other connectors":    {"vllm", c{}, c{Connector: "MooncakeConnector"}, "KV connectors (NixlConnector, "},

		"larger blocks":            {"vllm", c{BlockSize: 16}, c{BlockSize: 64}, "block sizes (16, 64)"},
		"smaller blocks":           {"vllm", c{BlockSize: 64}, c{BlockSize: 16}, "block sizes (64, 16)"},
		"SGLang's pages":           {"sglang", c{BlockSize: 16}, c{BlockSize: 64}, "block sizes (16, 64)"},
		"TensorRT-LLM's blocks":    {"trtllm", c{BlockSize: 32}, c{BlockSize: 64}, "block sizes (32, 64)"},
		"context parallel decoder": {"vllm", c{BlockSize: 16}, c{BlockSize: 64, ContextParallel: 4}, ""},
		"context parallel prefill": {"vllm", c{BlockSize: 64, ContextParallel: 4}, c{BlockSize: 32, ContextParallel: 2}, ""},
		"uneven workers":           {"vllm", c{BlockSize: 32, ContextParallel: 2}, c{BlockSize: 48, ContextParallel: 3}, "decode context parallel sizes (2, 3)"},
		"equal only in effect":     {"vllm", c{BlockSize: 32}, c{BlockSize: 32, ContextParallel: 2}, "block sizes (32, 16)"},
	} {
		t.Run(name, func(t *testing.T) {
			test.prefill.Engine, test.decoder.Engine = test.engine, test.engine
			f := startMixed(t, []sim.Config{test.prefill}, []sim.Config{test.decoder}, refusing)
			reply := f.Post(kit.ChatPath, kit.Chat)
			if test.difference == "" {
				reply.OK(t)
				kit.Equal(t, "transfers", total(f.decoders, transfers), 1)
				kit.Equal(t, "pairing", f.Replica("a").Pairing+f.Replica("b").Pairing, "")
				return
			}
			reply.Refused(t, http.StatusServiceUnavailable, "no_ready_replica")
			kit.Equal(t, "legs", total(f.workers(), received), 0)
			f.waitPairing("a", "never paired with b: different "+test.difference)
			f.waitPairing("b", "never paired with a: different "+test.difference)
		})
	}
}

func failedTransfers(s sim.Stats) int { return s.FailedTransfers }

func TestRollingUpgradePairsLikeWithLike(t *testing.T) {
	old, upgraded := sim.Config{EngineVersion: "0.31.0"}, sim.Config{EngineVersion: "0.32.0"}
	f := startMixed(t, []sim.Config{old, upgraded}, []sim.Config{old, old, upgraded}, refusing)
	const requests = 60
	var replies []<-chan kit.Reply
	for range requests {
		replies = append(replies, f.Go(t.Context(), kit.ChatPath, kit.Chat))
	}
	for _, reply := range replies {
		(<-reply).OK(t)
	}
	kit.Equal(t, "failed transfers", total(f.workers(), failedTransfers), 0)
	kit.Equal(t, "transfers", total(f.decoders, transfers), requests)
	for _, w := range f.prefills {
		kit.Equal(t, "both versions serve", w.Stats().Transfers > 0, true)
	}
}

// No health check fails here, as when a proxy stands before the engine, or weights are updated in place.
func TestAnotherEngineAtTheSameAddressIsPairedAnew(t *testing.T) {
	for difference, changed := range map[string]sim.Config{
		"engine versions":            {Engine: "vllm", EngineVersion: "0.33.0"},
		"values of --kv-cache-dtype": {Engine: "vllm", CacheType: "fp8"},
		"weight versions":            {Engine: "sglang", WeightVersion: "8"},
		"models under one name":      {Engine: "sglang", ModelPath: "org/tuned"},
	} {
		t.Run(difference, func(t *testing.T) {
			f := startSplit(t, sim.Config{Engine: changed.Engine}, 2, 2, refusing, checkingOften)
			changed.Role = "prefill"
			prefill := kit.Sim(t, changed)
			f.prefills[0].successor.Store(prefill)
			f.waitPairing("a", "never paired with c: different "+difference)
			for range 4 {
				kit.Equal(t, "prefill", f.Post(kit.ChatPath, kit.Chat).OK(t).Header.Get("X-Warmgate-Prefill"), "b")
			}

			changed.Role = "decode"
			decoder := kit.Sim(t, changed)
			f.decoders[0].successor.Store(decoder)
			f.waitPairing("b", "never paired with c: different "+difference)
			for range 4 {
				reply := f.Post(kit.ChatPath, kit.Chat).OK(t)
				kit.Equal(t, "like with like", reply.Header.Get("X-Warmgate-Prefill") == "a", reply.Replica() == "c")
			}
			kit.Equal(t, "the new pair serves", decoder.Stats().Transfers > 0, true)
			kit.Equal(t, "retries", f.Metric("warmgate_retries_total"), 0)
		})
	}
}

func TestEngineThatFailsToReportItsSettingsIsNotPairedUntilItDoes(t *testing.T) {
	for _, path := range []string{"/metrics", "/version"} {
		f := startSplit(t, sim.Config{}, 1, 1, checkingOften, func(f *splitFleet) { f.decoders[0].broken.Store(&path) })
		kit.Equal(t, "served alone by", f.Post(kit.ChatPath, kit.Chat).OK(t).Replica(), "b")
		kit.Equal(t, "prefill legs", total(f.prefills, received), 0)
		f.waitPairing("a", "never paired with b: the decoder has failed to report its settings")

		f.decoders[0].broken.Store(nil)
		f.waitPairing("a", "")
		kit.Equal(t, "prefill", f.Post(kit.ChatPath, kit.Chat).OK(t).Header.Get("X-Warmgate-Prefill"), "a")
	}
}

func TestStatusNamesAConnectorThatCannotHandOff(t *testing.T) {
	for connector, want := range map[string]string{
		"LMCacheConnectorV1": "LMCacheConnectorV1",
		"MooncakeConnector":  "none or one without metrics, such as MooncakeConnector",
	} {
		f := startSplit(t, sim.Config{Connector: connector}, 1, 1)
		for _, name := range []string{"a", "b"} {
			f.waitPairing(name, "no handoffs without NixlConnector: its KV connector is "+want)
		}
		kit.Equal(t, "served by", f.Post(kit.ChatPath, kit.Chat).OK(t).Replica(), "b")
	}
}

func TestBothLegsKeepAClientsTransferParams(t *testing.T) {
	f := startSplit(t, sim.Config{}, 1, 1)
	f.Post(kit.ChatPath, chatWith(`"kv_transfer_params":{"lmcache.skip_save":true,"remote_port":1},`)).OK(t)
	kit.Equal(t, "transfers", total(f.decoders, transfers), 1)
	for _, w := range f.workers() {
		params := openai.Member([]byte(w.last().Body), "kv_transfer_params")
		kit.Equal(t, "lmcache.skip_save", string(openai.Member(params, "lmcache.skip_save")), "true")
	}
}
