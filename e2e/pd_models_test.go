//go:build e2e && linux

package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/sim"
	"github.com/warmgate/warmgate/internal/testkit"
)

// A leg is a request as an engine got it.
type leg struct {
	Path string          `json:"path"`
	Body json.RawMessage `json:"body"`
}

// recordLegs puts a simulated engine behind a proxy that reports each request that came from an SDK.
func recordLegs(t *testing.T, cfg sim.Config) (*engine, <-chan leg) {
	t.Helper()
	target, err := url.Parse(testkit.Sim(t, cfg).URL())
	must(t, err)
	proxy, legs := httputil.NewSingleHostReverseProxy(target), make(chan leg, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one fails the engine, and so the test
		r.Body = io.NopCloser(bytes.NewReader(body))
		if strings.Contains(r.UserAgent(), "Python") {
			legs <- leg{r.URL.Path, body}
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return &engine{process: &process{name: cfg.Role}, url: server.URL}, legs
}

// SGLang ignores a field that it does not know, so a body that it accepts may still hand off nothing.
// Simulated engines take the legs here, because the real ones on CPU have one rank.
func TestSGLangRequestModels(t *testing.T) {
	const ranks = 3
	cfg := sim.Config{Engine: sglang.kind, Models: []string{model}, Ranks: ranks, Events: true, Role: "prefill"}
	prefill, prefillLegs := recordLegs(t, cfg)
	cfg.Role = "decode"
	decoder, decodeLegs := recordLegs(t, cfg)
	p := &pair{fleet: &fleet{sdk: startSDK(t)}, prefill: prefill, decoder: decoder}
	p.route(t)
	p.router.awaitStatus(t, prefill, "cache.routing", "exact") // or the router leaves ranks to the engine

	var legs []leg
	send := func(a api, stream bool, changes ...params) {
		p.fleet.ask(t, a, stream, changes...)
		if len(prefillLegs) != 1 || len(decodeLegs) != 1 {
			t.Fatalf("%s: %d prefill and %d decode legs", a.name, len(prefillLegs), len(decodeLegs))
		}
		legs = append(legs, <-prefillLegs, <-decodeLegs)
	}
	for _, form := range forms {
		for _, a := range apis {
			send(a, form.stream)
		}
		send(completions, form.stream, params{"prompt": []string{"One", "Two"}})
		send(completions, form.stream, params{"prompt": []int{1, 2, 3}})
	}

	parsed := parseAsSGLang(t, legs)
	for i, l := range legs {
		if parsed[i].Get("error").Exists() || parsed[i].Get("ignored.#").Int() != 0 {
			t.Errorf("%s %s: %s", l.Path, l.Body, parsed[i].Raw)
		}
		for _, field := range []string{"bootstrap_host", "bootstrap_port", "bootstrap_room"} {
			have := strings.ReplaceAll(parsed[i].Get("parsed."+field).Raw, " ", "")
			// Both legs must name the prefill's room.
			if want := gjson.GetBytes(legs[i-i%2].Body, field).Raw; have != want || want == "" {
				t.Errorf("%s %s: SGLang read %s as %s, want %s", l.Path, l.Body, field, have, want)
			}
		}
	}
	var pinned int
	for both := range slices.Chunk(parsed, 2) {
		rank := both[1].Get("parsed.disagg_prefill_dp_rank")
		if rank.Type != gjson.Number {
			continue
		}
		pinned++
		for _, room := range both[0].Get("parsed.bootstrap_room").Array() {
			if room.Int()%ranks != rank.Int() {
				t.Errorf("room %s does not fit the prefill's rank in %s", room.Raw, both[1].Raw)
			}
		}
	}
	t.Logf("%d legs parsed; %d requests named the prefill's rank", len(legs), pinned)
	if pinned == 0 {
		t.Error("want some requests pinned to a rank")
	}
}

func parseAsSGLang(t *testing.T, legs []leg) (parsed []gjson.Result) {
	t.Helper()
	var input, log bytes.Buffer
	for _, l := range legs {
		must(t, json.NewEncoder(&input).Encode(l))
	}
	cmd := exec.CommandContext(t.Context(), installed(t, sglang.program), "python/sglang_requests.py")
	cmd.Env, cmd.Stdin, cmd.Stderr = environment(sglang.withEnv("SGLANG_CACHE_DIR="+t.TempDir()).env...), &input, &log
	output, err := cmd.Output()
	for line := range strings.Lines(string(output)) {
		parsed = append(parsed, gjson.Parse(line))
	}
	if err != nil || len(parsed) != len(legs) {
		t.Fatalf("%d results for %d legs: %v\n%s%s", len(parsed), len(legs), err, output, log.Bytes())
	}
	return parsed
}
