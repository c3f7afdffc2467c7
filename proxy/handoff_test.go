package proxy_test

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestSplitOutputEqualsConverged(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		engine := sim.Config{Engine: kind, HandoffKey: "secret"}
		converged := kit.Sim(t, sim.Config{Engine: kind})
		f := startSplit(t, engine, 3, 2, func(f *splitFleet) {
			f.config.HandoffKey, f.config.Aliases = "secret", map[string]string{"alias": sim.DefaultModel}
		})
		bodies := map[string]string{
			kit.ChatPath: chatWith(`"max_tokens":9,"stream":false,`), "/v1/completions": `{"model":"sim-model","stream":false,"prompt":"Once upon a time"}`,
		}
		if kind != "trtllm" {
			bodies["/v1/messages"] = chatWith(`"max_tokens":9,"stream":false,`)
			bodies["/v1/responses"] = `{"model":"sim-model","stream":false,"max_output_tokens":9,"input":"Once upon a time"}`
		}
		sent := 0
		for path, body := range bodies {
			for _, body := range []string{body, strings.Replace(body, "false", "true", 1)} {
				want := textOf(f.Do(t.Context(), http.MethodPost, converged.URL()+path, body).OK(t).Body)
				for _, model := range []string{"sim-model", "alias", "sim-model"} {
					reply := f.Post(path, strings.Replace(body, "sim-model", model, 1)).OK(t)
					kit.Equal(t, body, textOf(reply.Body), cmp.Or(want, "some text"))
					kit.Equal(t, "the prefill's turn", reply.Header.Get("X-Warmgate-Prefill"), string(rune('a'+sent%3)))
					sent++
				}
			}
		}
		f.waitQuiet()
		for _, decoder := range f.decoders {
			kit.Equal(t, "a decoder's transfers", decoder.Stats().Transfers, sent/2)
		}
		kit.Equal(t, "recomputed, or still held", total(f.workers(), func(s sim.Stats) int { return s.Recomputed + s.Held }), 0)
		kit.Equal(t, "prefill legs", f.Metric("warmgate_prefill_duration_seconds_count"), float64(sent))
		kit.Equal(t, "handoffs", f.Metric("warmgate_handoff_seconds_count"), float64(sent/2))
	})
}

func TestBothLegsKeepTheClientsBytes(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		f := startSplit(t, sim.Config{Engine: kind}, 1, 1)
		const kept = `"model" : "sim-model","seed":9007199254740993,"response_format":{"type":"text","z":1.0,"a":2,"m":"\u00e9"},"messages":[{"role":"user","content":"Hi"}]`
		reply := f.Post(kit.ChatPath, `{"stream":true,"stream_options":{"include_usage":true},`+kept+`,"bootstrap_room":7}`).OK(t)
		prefill, decode := f.prefills[0].last(), f.decoders[0].last()
		for _, leg := range []kit.Received{prefill, decode} {
			kit.Equal(t, leg.Body, strings.Contains(leg.Body, kept) && gjson.Get(leg.Body, "bootstrap_room").Raw != "7", true)
			kit.Equal(t, "id", leg.Header.Get("X-Request-Id"), reply.Header.Get("X-Warmgate-Request-Id")+"-1")
		}
		kit.Equal(t, "the prefill has stream options", gjson.Get(prefill.Body, "stream_options").Exists(), gjson.Get(prefill.Body, "stream").Bool())
		kit.Equal(t, "the client gets usage", strings.Contains(reply.Body, `"completion_tokens"`), true)

		explanation := f.Admin(http.MethodGet, "/api/v1/requests/"+reply.Header.Get("X-Warmgate-Request-Id"), "").OK(t).Body
		kit.Equal(t, "explanation", gjson.Get(explanation, "[attempts.0.prefill,attempts.0.replica,candidates.#.role]").Raw, `["a","b",["prefill","decode"]]`)
		kit.Equal(t, "timed", gjson.Get(explanation, "prefill_ms").Type == gjson.Number && gjson.Get(explanation, "handoff_ms").Type == gjson.Number, true)
	})
}

func TestTokenLimits(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		f := startSplit(t, sim.Config{Engine: kind}, 1, 1)
		const limits = "[max_tokens,max_completion_tokens,min_tokens]"
		for fields, vllmPrefill := range map[string]string{`"max_completion_tokens":500,"min_tokens":20,`: "[1,1,1]", "": "[1]"} {
			body := chatWith(fields)
			f.Post(kit.ChatPath, body).OK(t)
			want := gjson.Get(body, limits).Raw
			kit.Equal(t, "the decoder's limits", gjson.Get(f.decoders[0].last().Body, limits).Raw, want)
			if kind == "vllm" {
				want = vllmPrefill
			}
			kit.Equal(t, "the prefill's limits", gjson.Get(f.prefills[0].last().Body, limits).Raw, want)
		}
	})
}

func TestClientSeesThePrefillsCacheHits(t *testing.T) {
	cachedTokens := regexp.MustCompile(`"(?:cached_tokens|cache_read_input_tokens)":(\d+)`)
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		requests := [][2]string{{kit.ChatPath, chatWith("")}, {kit.ChatPath, chatWith(`"stream":true,"stream_options":{"include_usage":true},`)}}
		if kind == "vllm" {
			input := `{"model":"sim-model","input":"` + strings.Repeat("Go on. ", 30) + `"`
			requests = append(requests, [][2]string{
				{"/v1/messages", chatWith(`"max_tokens":5,`)},
				{"/v1/messages", chatWith(`"max_tokens":5,"stream":true,`)},
				{"/v1/responses", input + "}"},
				{"/v1/responses", input + `,"stream":true}`},
			}...)
		}
		for _, request := range requests {
			f := startSplit(t, sim.Config{Engine: kind}, 1, 1)
			for _, warm := range []bool{false, true} {
				body, got := f.Post(request[0], request[1]).OK(t).Body, 0
				for _, match := range cachedTokens.FindAllStringSubmatch(body, -1) {
					got, _ = strconv.Atoi(match[1])
				}
				if want := f.prefills[0].Stats().CachedTokens; got != want || warm != (got > 0) {
					t.Errorf("%s, warm %v: the prefill hit %d tokens, and the client got %s", request, warm, want, body)
				}
				kit.Equal(t, "metric", f.Metric("warmgate_tokens_total", `kind="cached"`), float64(got))
			}
		}
	})
}

func TestSeveralChoicesOrPromptsNeverHang(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		f := startSplit(t, sim.Config{Engine: kind}, 1, 1)
		reply := f.Post(kit.ChatPath, chatWith(`"n":3,`))
		if kind == "sglang" {
			reply.Refused(t, http.StatusBadRequest, "cannot_disaggregate")
		} else {
			kit.Equal(t, "choices", gjson.Get(reply.OK(t).Body, "choices.#").Int(), 3)
			kit.Equal(t, "fall-backs", f.Metric("warmgate_local_prefills_total", "unsupported_request"), 1)
		}
		kit.Equal(t, "prefill legs", total(f.prefills, received), 0)
		kit.Equal(t, "prompts", gjson.Get(f.Post("/v1/completions", `{"model":"sim-model","prompt":["a b","c d"]}`).OK(t).Body, "choices.#").Int(), 2)

		startSplit(t, sim.Config{Engine: kind}, 1, 1, refusing).Post(kit.ChatPath, chatWith(`"n":3,`)).Refused(t, http.StatusBadRequest, "cannot_disaggregate")
	})
}

func TestMissingHandoffIsACountedFallBack(t *testing.T) {
	eachEngine(t, []string{"vllm", "trtllm"}, func(t *testing.T, kind string) {
		f := startSplit(t, sim.Config{Engine: kind}, 1, 1)
		f.prefills[0].SetFaults(sim.Faults{OmitHandoff: true})
		f.Post(kit.ChatPath, kit.Chat).OK(t)
		f.Post(kit.ChatPath, kit.ChatStream).OK(t)
		kit.Equal(t, "recomputed", total(f.decoders, recomputed), 2)
		kit.Equal(t, "fall-backs", f.Metric("warmgate_local_prefills_total", "handoff_missing"), 2)
		kit.Equal(t, "status", strings.Contains(f.Replica("a").Pairing, "no handoff parameters"), true)
		kit.Equal(t, "log lines", strings.Count(f.Log.String(), "did not hand off"), 1)

		refusing(f)
		kit.Must(t, f.Reload(f.config))
		f.Post(kit.ChatPath, kit.Chat).Refused(t, http.StatusBadGateway, "handoff_missing")
		f.prefills[0].SetFaults(sim.Faults{})
		f.Post(kit.ChatPath, kit.Chat).OK(t)
		kit.Equal(t, "status afterwards", f.Replica("a").Pairing, "")
	})
}

func TestEarlyFinishNeedsNoDecoder(t *testing.T) {
	f := startSplit(t, sim.Config{Engine: "trtllm"}, 1, 1)
	f.prefills[0].SetFaults(sim.Faults{FinishAtPrefill: true})
	whole := f.Post(kit.ChatPath, chatWith("")).OK(t)
	stream := f.Post(kit.ChatPath, chatWith(`"stream":true,`)).OK(t)
	kit.Equal(t, "finish", gjson.Get(whole.Body, "choices.0.finish_reason").Str, "stop")
	kit.Equal(t, "stream", fmt.Sprint(stream.Header["Content-Type"], textOf(stream.Body), strings.HasSuffix(stream.Body, "data: [DONE]\n\n")),
		fmt.Sprint([]string{"text/event-stream"}, textOf(whole.Body), true))
	kit.Equal(t, "leaked", regexp.MustCompile("disaggregated_params|prompt_token_ids").MatchString(whole.Body+stream.Body), false)
	kit.Equal(t, "decode legs", total(f.decoders, received), 0)
	f.waitQuiet()
}

func TestOlderTensorRTLLMIsSentNoRequestID(t *testing.T) {
	f := startSplit(t, sim.Config{Engine: "trtllm", NoDisaggID: true}, 1, 1)
	for range 3 {
		f.Post(kit.ChatPath, kit.Chat).OK(t)
	}
	kit.Equal(t, "transfers and prefill legs", fmt.Sprint(total(f.decoders, transfers), total(f.prefills, received)), "3 4")
}

func TestExactRoutingFindsTheWarmPrefillAndStrandsNothing(t *testing.T) {
	for _, engine := range []sim.Config{{Engine: "vllm"}, {Engine: "trtllm"}, {Engine: "sglang"}, {Engine: "sglang", Ranks: 3}, {Engine: "vllm", Ranks: 2}} {
		t.Run(fmt.Sprint(engine.Engine, engine.Ranks), func(t *testing.T) {
			engine.Events = true
			f := startSplit(t, engine, 2, 1, func(f *splitFleet) { f.config.Routing = "exact" })
			kit.Must(t, f.Router.Router.WaitExact(t.Context(), 2))
			f.waitQuiet()
			kit.Equal(t, "held or expired", total(f.prefills, func(s sim.Stats) int { return s.Held + s.Expired }), 0)
			for i := range 7 {
				body := fmt.Sprintf(`{"model":"sim-model","prompt":"%d %s"}`, i, strings.Repeat("On and on. ", 20))
				cold := f.Post("/v1/completions", body).OK(t)
				name := cold.Header.Get("X-Warmgate-Prefill")
				kit.Eventually(t, "its events have come", func() bool {
					ever, _ := f.prefills[name[0]-'a'].CacheBlocks()
					return f.Replica(name).Cache.StoredBlocks == int64(ever)
				})
				warm := f.Post("/v1/completions", body).OK(t)
				cached := gjson.Get(warm.Body, "usage.prompt_tokens_details.cached_tokens")
				kit.Equal(t, "route, prefill and prediction", fmt.Sprint(warm.Header["X-Warmgate-Route"], warm.Header["X-Warmgate-Prefill"], warm.Header["X-Warmgate-Cached-Tokens"], cached.Int() > 0),
					fmt.Sprintf("[exact] [%s] [%s] true", name, cached.Raw))
			}
		})
	}
}

func TestFewUncachedTokensSkipThePrefill(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		f := startSplit(t, sim.Config{Engine: kind}, 1, 2, func(f *splitFleet) { f.config.LocalPrefillTokens = 200 })
		long := `{"model":"sim-model","prompt":"` + strings.Repeat("On and on. ", 400)
		first := f.Post("/v1/completions", long+`"}`).OK(t)
		next := f.Post("/v1/completions", long+` And then?"}`).OK(t)
		f.Post(kit.ChatPath, kit.Chat).OK(t)
		want := "1 2"
		if kind == "sglang" {
			want = "3 0"
		} else {
			kit.Equal(t, "the next turn's decoder", next.Replica(), first.Replica())
		}
		kit.Equal(t, "prefill legs and skips", fmt.Sprint(total(f.prefills, received), f.Metric("warmgate_local_prefills_total", `reason="cached"`)), want)
	})
}

func TestFollowUpGoesToTheDecoderThatHoldsIt(t *testing.T) {
	f := startSplit(t, sim.Config{}, 1, 3)
	id, holder := createResponse(t, f.Router, "")
	_, replica := createResponse(t, f.Router, followUp(id))
	kit.Equal(t, "replica", replica+f.Get("/v1/responses/"+id).OK(t).Replica(), holder+holder)
	kit.Equal(t, "counted", f.Metric("warmgate_local_prefills_total", "stored_response"), 1)
	f.Post("/tokenize", `{"prompt":"a"}`).OK(t)
	kit.Equal(t, "prefill legs", total(f.prefills, received), 1)
}

func TestMixedPairIsNamedAndNeverTried(t *testing.T) {
	for want, other := range map[string]sim.Config{
		"never paired with b: different engines (trtllm, vllm)":    {Engine: "trtllm"},
		"never paired with b: different block sizes (32, 16)":      {BlockSize: 32},
		"never paired with b: different models (other, sim-model)": {Models: []string{"other"}},
		"never used: it was started with --disaggregation-mode":    {Engine: "sglang", Role: "decode"},
	} {
		f := startSplit(t, sim.Config{}, 1, 1, refusing, func(f *splitFleet) {
			f.prefills[0] = startWorker(t, other, config.Role(cmp.Or(other.Role, "prefill")))
			f.configure()
			refusing(f)
		})
		kit.Equal(t, f.Replica("a").Pairing, strings.HasPrefix(f.Replica("a").Pairing, want), true)
		f.Post(kit.ChatPath, kit.Chat).Refused(t, http.StatusServiceUnavailable, "no_ready_replica")
		f.Get("/readyz").Refused(t, http.StatusServiceUnavailable, "not_ready")

		f.Admin(http.MethodPost, "/api/v1/replicas", `{"prefill":"`+startWorker(t, sim.Config{}, config.Prefill).url+`,name=fit"}`)
		kit.Must(t, f.WaitReady(t.Context(), 3))
		for range 2 {
			kit.Equal(t, "prefill", f.Post(kit.ChatPath, kit.Chat).OK(t).Header.Get("X-Warmgate-Prefill"), "fit")
		}
		kit.Equal(t, "legs on the misfit", total(f.prefills, received), 0)
	}
}

func TestConvergedPoolServesBesideASplitOne(t *testing.T) {
	f := startSplit(t, sim.Config{Engine: "sglang"}, 1, 1)
	f.Admin(http.MethodPost, "/api/v1/replicas", `{"backend":"`+kit.Sim(t, sim.Config{Models: []string{"whole"}}).URL()+`"}`)
	kit.Equal(t, "prefill", f.Post(kit.ChatPath, strings.Replace(kit.Chat, "sim-model", "whole", 1)).OK(t).Header.Get("X-Warmgate-Prefill"), "")
	kit.Equal(t, "prefill", f.Post(kit.ChatPath, kit.Chat).OK(t).Header.Get("X-Warmgate-Prefill"), "a")
}

func TestConvergedReplicasOfASplitModelAreStillRoutedByPrefix(t *testing.T) {
	f := startSplit(t, sim.Config{}, 1, 1, func(f *splitFleet) {
		f.config.Routing = "prefix"
		for _, name := range []string{"whole1", "whole2"} {
			f.config.Backends = append(f.config.Backends, config.Backend{Name: name, Scheme: "http", Host: kit.Sim(t, sim.Config{}).Addr(), Weight: 1})
		}
	})
	kit.Eventually(t, "the caches' shapes are known", func() bool {
		return !slices.ContainsFunc(f.Status().Replicas, func(r admin.Replica) bool { return r.Role != config.Decode && (r.Cache == nil || r.Cache.Ranks == 0) })
	})
	used := map[string]bool{}
	for i := range 3 {
		body := fmt.Sprintf(`{"model":"sim-model","prompt":"%d %s"}`, i, strings.Repeat("On and on. ", 100))
		first := f.Post("/v1/completions", body).OK(t).Replica()
		used[first] = true
		kit.Equal(t, "the repeat", f.Post("/v1/completions", body).OK(t).Replica(), first)
	}
	kit.Equal(t, "places used", len(used), 3)
}

func TestSGLangRefusesAFollowUpClearly(t *testing.T) {
	f := startSplit(t, sim.Config{Engine: "sglang"}, 1, 1)
	id, _ := createResponse(t, f.Router, "")
	f.Post("/v1/responses", `{"input":"Hi"`+followUp(id)+`}`).Refused(t, http.StatusBadRequest, "cannot_disaggregate")
}
