package qualify

import (
	"crypto/tls"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/internal/client"
)

func TestMissingOrSharedCounterIsNeverAPass(t *testing.T) {
	t.Parallel()
	without := func(metric string) fault { return editingReplies(`(?m)^`+metric+`.*\n`, "").at("/metrics") }
	others := servingOthers(kit.Chat).during(mainPhase)
	// As many tokens as the cancelled stream asks for, from a client that was not there in the main phase.
	latecomer := servingOthers(`{"model":"sim-model","max_tokens":1024,"ignore_eos":true,"messages":[{"role":"user","content":"` + client.Filler(350) + `"}]}`).during(cancel)
	for name, c := range map[string]struct {
		engine                   sim.Config
		workers, routing, reason string
		fault                    fault
	}{
		"no metrics":          {sim.Config{}, "b", exact, "cache hits: b has no counter", answering(404).at("/metrics")},
		"no hits":             {sim.Config{Engine: "sglang"}, "b", exact, "no counter sglang:cached_tokens_total", without("sglang:cached_tokens_total")},
		"no prompt tokens":    {sim.Config{}, "b", exact, "no counter vllm:prompt_tokens_total", without("vllm:prompt_tokens_total")},
		"no transfers":        {sim.Config{}, "p d", roundRobin, "transfer: d has no counter", without("vllm:nixl_bytes_transferred")},
		"no generated tokens": {sim.Config{}, "b", roundRobin, "no counter vllm:generation_tokens_total", without("vllm:generation_tokens_total")},
		"no cached_tokens":    {sim.Config{Engine: "trtllm", NoCachedTokens: true}, "b", exact, "no cached_tokens", nil},
		"no timings":          {sim.Config{Engine: "trtllm"}, "p d", roundRobin, "timings for 3 of 6", editingReplies(`(?s)event: trtllm.perf_metrics.*`, "").during(mainPhase)},
		"others' hits":        {sim.Config{}, "b", exact, "cache hits: b also served others", others},
		"others' transfers":   {sim.Config{}, "p d", roundRobin, "transfer: d also served others", others},
		"others' tokens":      {sim.Config{MaxModelLen: 2048}, "b", roundRobin, "also served others, so vllm:generation_tokens_total", latecomer},
	} {
		inParallel(t, name, func(t *testing.T) {
			h := newHarness(t, c.routing).attach(c.engine, c.workers)
			h.behindEveryRecorder(c.fault)
			kit.Equal(t, "transfers", h.expect(couldNotTell, c.reason).MainPhaseTransfers, nil)
		})
	}
}

func TestAttachingLeavesEnginesAsTheyWere(t *testing.T) {
	t.Parallel()
	harmless := []string{"POST /v1/chat/completions", "POST /v1/completions", "POST /v1/responses", "POST /v1/messages", "POST /tokenize", "POST /v1/tokenize", "POST /v1/chat/completions/render"}
	for _, kind := range engineKinds {
		inParallel(t, kind, func(t *testing.T) {
			h := newHarness(t).attach(sim.Config{Engine: kind}, "a b")
			h.setup.TakeEvents = false
			var routes sync.Map
			h.behindEveryRecorder(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				routes.Store(r.Method+" "+r.URL.Path, true)
				next.ServeHTTP(w, r)
			})
			// Worker b is the one that gets cut off.
			cachedTokens := func() int {
				before := h.engines["b"].Stats().CachedTokens
				body := client.Chat{Model: sim.DefaultModel, Text: client.Filler(200)}.Body()
				kit.Equal(t, "a user's request", serveChat(relay(h.engines["b"].Addr()), string(body)), http.StatusOK)
				return h.engines["b"].Stats().CachedTokens - before
			}
			cachedTokens()
			warm := cachedTokens()

			q := h.run()
			expectRow(t, q.Rows[0], passConverged, "")
			if kind == "trtllm" {
				expectRow(t, q.Rows[1], couldNotTell, "deletes its KV events")
				kit.Equal(t, "the next step names the flag", strings.Contains(q.Rows[1].NextStep, "--take-events"), true)
			} else {
				expectRow(t, q.Rows[1], passConverged, "")
			}
			kit.Equal(t, "a user's prefix is still cached", warm > 0 && cachedTokens() == warm, true)
			for key := range routes.Range {
				if route := key.(string); !slices.Contains(harmless, route) && (!strings.HasPrefix(route, "GET ") || strings.Contains(route, "flush")) {
					t.Errorf("the engines were sent %s", route)
				}
			}
		})
	}
}

func TestKeysReachTLSWorkersAndNoFile(t *testing.T) {
	t.Parallel()
	const key, handoffKey = "sk-backend-0123456789", "handoff-9876543210"
	echoing := editingReplies(`"model":`, `"echo":"`+key+` `+handoffKey+`",$0`).during(mainPhase)
	refusing := fault(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Error(w, fmt.Sprintf(`{"error":{"message":%q}}`, r.Header.Get("Authorization")), http.StatusInternalServerError)
	})
	for name, c := range map[string]struct {
		kind, workers string
		fault         fault
		status        string
	}{
		"in its settings": {"sglang", "a b", echoing, passConverged},
		"handoff key":     {"trtllm", "p d", echoing, "PARTIAL_SINGLE_PREFILL_EXACT_ENGAGEMENT"},
		"in an answer":    {"vllm", "a", refusing.during(mainPhase), notAllNormal},
		"in attestation":  {"vllm", "a", refusing.at("/kv_event_sources"), blockedByAttestation},
	} {
		inParallel(t, name, func(t *testing.T) {
			h := newHarness(t, exact).attach(sim.Config{Engine: c.kind, APIKey: key, HandoffKey: handoffKey}, c.workers)
			certificate, progress := kit.NewCertificate(t), &kit.Buffer{}
			h.setup.Config.BackendKey, h.setup.Config.HandoffKey, h.setup.Config.BackendCA, h.setup.Progress = key, handoffKey, certificate.CertFile, progress
			for i, backend := range h.setup.Config.Backends {
				server := httptest.NewUnstartedServer(c.fault.before(backend.Host))
				server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate.Pair}}
				server.StartTLS()
				t.Cleanup(server.Close)
				h.setup.Config.Backends[i].Scheme, h.setup.Config.Backends[i].Host = "https", server.Listener.Addr().String()
			}
			if c.status == blockedByAttestation {
				h.options.timeout = shortTimeout
			}
			h.expect(c.status, "")

			written := filesIn(t, h.setup.Out)
			kit.Equal(t, "the result, its reports and the evidence are there", len(written) >= 7, true)
			written["progress"] = progress.String()
			for name, content := range written {
				kit.Equal(t, name+" holds a key", strings.Contains(content, key) || strings.Contains(content, handoffKey), false)
			}
		})
	}
}

func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	kit.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(os.DirFS(dir), name)
		files[name] = string(content)
		return err
	}))
	return files
}

func TestAPrefixThatOthersEvictedIsNoFailure(t *testing.T) {
	t.Parallel()
	h := newHarness(t, exact).attach(sim.Config{}, "a b")
	h.behindRecorder["b"] = servingOthers(kit.Chat).at("/metrics")
	h.beforeRecorder["b"] = h.divertingTo("a").during(anyPhase)
	h.expect(couldNotTell, "b also served others, who may have evicted its prefix")
}

func TestRecoveryUsesEachPrefixWhileItIsFresh(t *testing.T) {
	t.Parallel()
	h := newHarness(t, roundRobin).attach(sim.Config{}, "a b c")
	var order kit.Buffer
	h.behindEveryRecorder(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		_, p, _ := strings.Cut(r.Header.Get(client.IDHeader), "-")
		fmt.Fprint(&order, map[phase]string{reseed: "S", recovery: "r"}[phase(p)])
		next.ServeHTTP(w, r)
	})
	h.expect("PASS_BOUNDED_3_WORKER_CV_AND_NEW_REQUEST_RECOVERY", "")
	kit.Equal(t, "seeds and requests", order.String(), "SSrrSrrrr")
}
