package attest_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet/attest"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// agentTurn returns a request of an agent that has called its tools that many times.
func agentTurn(path string, seed uint64, calls int, stream bool) string {
	random := rand.New(rand.NewPCG(seed, 3))
	system, task := words(random, 60), words(random, 30)
	var history strings.Builder
	for i := range calls {
		format := `,{"role":"assistant","content":[{"type":"thinking","thinking":%[2]q,"signature":"s"},{"type":"tool_use","id":"c%[1]d","name":"read","input":{"line":%[1]d}}]},` +
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"c%[1]d","content":%[3]q},{"type":"text","text":"Go on."}]},{"role":"system","content":"Mind the time."}`
		if path == responsesPath {
			format = `,{"type":"reasoning","summary":[{"type":"summary_text","text":%[2]q}]},{"type":"function_call","call_id":"c%[1]d","namespace":"files","name":"read","arguments":"{\"line\":%[1]d}"},` +
				`{"type":"custom_tool_call","call_id":"p%[1]d","name":"patch","input":"+a\n"},{"type":"function_call_output","call_id":"c%[1]d","output":%[3]q},` +
				`{"type":"custom_tool_call_output","call_id":"p%[1]d","output":[{"type":"input_text","text":"Done"},{"type":"input_text","text":"."}]}`
		}
		fmt.Fprintf(&history, format, i, words(random, 10), words(random, 40))
	}
	if path == responsesPath {
		return fmt.Sprintf(`{"model":"sim-model","stream":%t,"store":false,"max_output_tokens":2,"reasoning":{"summary":"auto"},"tools":[{"type":"web_search"},{"type":"custom","name":"patch"},`+
			`{"type":"namespace","name":"files","description":"","tools":[{"type":"function","name":"read","parameters":{"type":"object"}}]}],`+
			`"input":[{"type":"message","role":"developer","content":[{"type":"input_text","text":%q}]},{"role":"user","content":%q}%s]}`, stream, system, task, &history)
	}
	return fmt.Sprintf(`{"model":"sim-model","stream":%t,"max_tokens":2,"thinking":{"type":"adaptive"},"tools":[{"name":"read","input_schema":{"properties":{}}}],`+
		`"system":[{"type":"text","text":"x-anthropic-billing-header: %d"},{"type":"text","text":%q}],"messages":[{"role":"user","content":%q}%s]}`, stream, seed, system, task, &history)
}

func TestAgentsAreRoutedExactlyOnEveryEngine(t *testing.T) {
	for _, c := range []struct {
		engine sim.Config
		tokens string
	}{
		{sim.Config{Engine: "vllm"}, "local"},
		{sim.Config{Engine: "vllm"}, "tokenize"},
		{sim.Config{Engine: "vllm", Render: true}, "render"},
		{sim.Config{Engine: "sglang"}, "local"},
		{sim.Config{Engine: "sglang"}, "tokenize"},
		{sim.Config{Engine: "trtllm"}, "local"},
	} {
		t.Run(c.engine.Engine+" "+c.tokens, func(t *testing.T) {
			f := startExact(t, 2, c.engine, func(f *exactFleet) {
				if c.tokens != "local" {
					withoutTokenizer(f)
				}
			})
			const turns = 4
			for seed, path := range []string{messagesPath, responsesPath} {
				kit.Equal(t, path, f.cache("a").APIs[strings.TrimPrefix(path, "/v1/")], attest.APIReport{Routing: "exact", Tokens: c.tokens})
				var last served
				for turn := range turns {
					f.settle()
					got, _ := f.send(path, agentTurn(path, uint64(seed), turn, turn%2 == 1))
					if got.route != "exact" || turn > 0 && (got.replica != last.replica || got.predicted <= last.predicted) {
						t.Errorf("%s, turn %d: %+v after %+v", path, turn, got, last)
					}
					last = got
				}
			}
			f.WaitIdle()
			kit.Equal(t, "predictions equal to the engine's count", f.cache("a").Predictions.Equal+f.cache("b").Predictions.Equal, 2*turns)
		})
	}
}

// rewriting replaces text in the bodies sent to some paths, while on is set. To the router, that is an engine with
// another conversion.
func rewriting(on *atomic.Bool, prefix, old, replacement string) func(*exactFleet) {
	return behind(func(_ http.ResponseWriter, r *http.Request) bool {
		if on.Load() && strings.HasPrefix(r.URL.Path, prefix) {
			body, _ := io.ReadAll(r.Body)
			body = bytes.ReplaceAll(body, []byte(old), []byte(replacement))
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		return false
	})
}

func always() *atomic.Bool {
	var on atomic.Bool
	on.Store(true)
	return &on
}

func TestUnknownConversionCostsOnlyItsOwnAPI(t *testing.T) {
	for name, c := range map[string]struct{ replacement, reason string }{
		"more tokens":          {"On it, at once.", "we count"},
		"as many other tokens": {"On it?", "its events show other ones"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, 1, sim.Config{Events: true, NoTokenize: true}, rewriting(always(), messagesPath, "On it.", c.replacement))
			kit.Eventually(t, "Messages are judged", func() bool { return f.cache("a").APIs["messages"].Fallback == "tokens" })
			report := f.cache("a")
			kit.Equal(t, "the others", report.Routing+" "+report.APIs["responses"].Routing, "exact exact")
			for _, want := range []string{"messages go by prefix", c.reason, "tool use", "--enable-scale-out"} {
				kit.Equal(t, report.Note+" has "+want, strings.Contains(report.Note, want), true)
			}
		})
	}
}

func TestRenderRouteTakesOverFromAWrongConversion(t *testing.T) {
	f := startExact(t, 1, sim.Config{Render: true}, rewriting(always(), responsesPath, "On it.", "On it, at once."))
	report := f.cache("a")
	kit.Equal(t, "sources", report.APIs["chat"].Tokens+" "+report.APIs["responses"].Tokens+" "+report.APIs["messages"].Tokens, "local render local")
}

func TestEnginesRouteTakesOverWhereOnlyAnAgentsChatDiffers(t *testing.T) {
	report := startExact(t, 1, sim.Config{}, rewriting(always(), "/", `"Both.\n"`, `"Both."`)).cache("a")
	kit.Equal(t, "sources", report.APIs["chat"].Tokens+" "+report.APIs["messages"].Tokens, "tokenize tokenize")
	kit.Equal(t, report.Note, strings.Contains(report.Note, "parallel tool calls"), true)
}

func TestAgentsChatThatTheEngineCannotRenderIsSkipped(t *testing.T) {
	var failures atomic.Int32
	report := startExact(t, 1, sim.Config{}, behind(func(w http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		failed := r.URL.Path == "/tokenize" && bytes.Contains(body, []byte("Be brief."))
		if failed {
			failures.Add(1)
			w.WriteHeader(http.StatusInternalServerError)
		}
		return failed
	})).cache("a")
	kit.Equal(t, "tokens", report.APIs["chat"].Tokens, "local")
	kit.Equal(t, "it failed", failures.Load() > 0, true)
}

func TestTrialsFindTheEnginesSettings(t *testing.T) {
	// This SGLang has no reasoning parser, so it drops the assistant's thinking.
	f := startExact(t, 1, sim.Config{Engine: "sglang"}, rewriting(always(), messagesPath, `"thinking","thinking"`, `"thinking","dropped"`))
	kit.Equal(t, "messages", f.cache("a").APIs["messages"], attest.APIReport{Routing: "exact", Tokens: "local"})
	for turn := 1; turn <= 2; turn++ {
		f.settle()
		f.send(messagesPath, agentTurn(messagesPath, 1, turn, false))
	}
	f.WaitIdle()
	kit.Equal(t, "predictions", f.cache("a").Predictions, attest.Predictions{Equal: 2})
}

func TestMessagesAndResponsesDriftApart(t *testing.T) {
	for path, other := range map[string]string{messagesPath: responsesPath, responsesPath: messagesPath} {
		var on atomic.Bool
		f := startExact(t, 1, sim.Config{NoTokenize: true}, rewriting(&on, path, `"read"`, `"read_all_of_it"`))
		on.Store(true)
		kit.Eventually(t, path+" drifts", func() bool {
			got, _ := f.send(path, agentTurn(path, 1, 1, true))
			return got.route == "prefix"
		})
		got, _ := f.send(other, agentTurn(other, 1, 1, true))
		kit.Equal(t, other, got.route, "exact")
		kit.Equal(t, "drifts", f.cache("a").Drifts, 1)
	}
}

func TestResponsesAreNotAttestedWhereTheyCannotBeSentToARank(t *testing.T) {
	report := startExact(t, 1, sim.Config{Ranks: 2}).cache("a")
	kit.Equal(t, "responses", report.APIs["responses"], attest.APIReport{Routing: "prefix", Fallback: "unsupported_request"})
	kit.Equal(t, "messages, and the note", report.APIs["messages"].Routing+report.Note, "exact")
}

func TestEngineThatFailsTheseAPIsStaysExactAndWellForChats(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusInternalServerError, http.StatusNotImplemented, http.StatusBadGateway} {
		var failures atomic.Int32
		f := startExact(t, 1, sim.Config{}, behind(func(w http.ResponseWriter, r *http.Request) bool {
			failed := r.URL.Path == messagesPath || r.URL.Path == responsesPath
			if failed {
				failures.Add(1)
				w.WriteHeader(status)
			}
			return failed
		}))
		report := f.cache("a")
		kit.Equal(t, "routing", report.APIs["messages"].Routing+" "+report.APIs["responses"].Routing+" "+report.Routing, "prefix prefix exact")
		kit.Equal(t, "noted", report.Note != "", status != http.StatusNotFound)
		got, _ := f.send(kit.ChatPath, kit.Chat)
		kit.Equal(t, "a chat", got.route, "exact")
		if status == http.StatusInternalServerError { // Each of these counts against the replica's health.
			kit.Equal(t, "errors", failures.Load(), 2)
		}
	}
}

func TestChatsDoNotWaitForTheOtherAPIsTrials(t *testing.T) {
	release := make(chan struct{})
	f := startFleet(t, 1, sim.Config{Events: true}, behind(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == responsesPath {
			<-release
		}
		return false
	}))
	kit.Eventually(t, "chats are exact", func() bool { return f.cache("a").APIs["chat"].Routing == "exact" })
	got, _ := f.send(kit.ChatPath, kit.Chat)
	kit.Equal(t, "meanwhile", got.route+" "+f.cache("a").APIs["responses"].Fallback, "exact attesting")
	close(release)
	f.WaitExact()
	kit.Equal(t, "afterwards", f.cache("a").APIs["responses"].Routing, "exact")
}

func TestPrefillsAreAttestedOnEveryAPI(t *testing.T) {
	for _, kind := range []string{"vllm", "sglang", "trtllm"} {
		prefill, decoder := kit.Sim(t, sim.Config{Engine: kind, Role: "prefill", Events: true}), kit.Sim(t, sim.Config{Engine: kind, Role: "decode"})
		cfg := kit.ExactConfig(t, prefill.URL(), decoder.URL())
		cfg.Backends[0].Role, cfg.Backends[1].Role = config.Prefill, config.Decode
		f := &exactFleet{Router: kit.StartReady(t, cfg), t: t}
		kit.Eventually(t, kind+" is attested", func() bool { return f.cache("a").Routing == "exact" })
		kit.Equal(t, kind, f.cache("a").APIs["messages"].Routing+" "+f.cache("a").APIs["responses"].Routing, "exact exact")
	}
}

func TestTokenizeRouteIsNotBelievedAboutTools(t *testing.T) {
	f := startFleet(t, 1, sim.Config{Events: true}, rewriting(always(), kit.ChatPath, `"name":"weather"`, `"name":"functions.weather"`))
	report := f.waitStep("tokens", "tokens in tools")
	kit.Equal(t, "advice", report.Advice, "start vLLM with --enable-scale-out")
	kit.Equal(t, report.Advice, report.APIs["chat"].Routing+" "+report.APIs["completions"].Routing, "prefix exact")
}
