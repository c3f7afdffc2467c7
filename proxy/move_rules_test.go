package proxy_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/tenant"
)

func TestAnAnswerMovesAsOftenAsIsAllowed(t *testing.T) {
	for resumes, want := range []string{"", routing.NoResumesLeft, routing.NoResumesLeft, routing.NoResumesLeft} {
		f := startMoveFleet(t, make([]sim.Config, 5), resuming(resumes))
		r := chatRequest(shortStream)
		f.place(t.Context(), r)
		for _, engine := range slices.Backward(f.engines) {
			engine.SetFaults(sim.Faults{CutAfter: 8})
		}
		e := f.fails(r, want)
		kit.Equal(t, "moves", len(e.Moves), resumes)
		last := "a"
		for _, move := range e.Moves {
			kit.Equal(t, "breaks blamed on "+last, f.Metric("warmgate_retries_total", `replica="`+last+`"`, `cause="stream_cut"`), 1)
			last = move.To
		}
		f.WaitMetric(1, "warmgate_errors_total", `replica="`+last+`"`, `cause="stream_cut"`)
		kit.Equal(t, "all that was blamed", f.Metric("warmgate_retries_total")+f.Metric("warmgate_errors_total"), float64(resumes+1))
		f.waitQuiet()
	}
}

func TestEachReplicaIsBlamedForItsOwnFailure(t *testing.T) {
	f := startMoveFleet(t, make([]sim.Config, 2), resuming(1))
	f.engines[1].SetFaults(sim.Faults{Status: http.StatusInternalServerError})
	kit.Equal(t, "cause", f.fails(f.cutOnA(chatRequest(shortStream)), routing.NoResumesLeft).Cause, "stream_cut")
	f.WaitMetric(1, "warmgate_errors_total", `replica="a"`, `cause="stream_cut"`)
	kit.Equal(t, "b's failures", f.Metric("warmgate_retries_total", `replica="b"`), 1)
	f.WaitMetric(1, "warmgate_not_resumed_total", `reason="no_resumes_left"`)
}

func TestAMoveIsLoggedAndCounted(t *testing.T) {
	f := startMoveFleet(t, make([]sim.Config, 2))
	f.whole(f.cutOnA(chatRequest(shortStream)))
	f.fails(f.cutOnA(chatRequest(streamOf(kit.ChatPath, "Hello", 40, `"n":2,`))), routing.NotSupported)
	f.WaitMetric(1, "warmgate_not_resumed_total", `reason="unsupported_request"`)
	f.WaitMetric(1, "warmgate_moves_total", `cause="stream_cut"`)
	kit.Equal(t, "gaps", f.Metric("warmgate_move_gap_seconds_count"), 1)
	for _, line := range []string{
		`"replica":"b","status":200,"cause":"".*"moves":\[\{"from":"a","to":"b","cause":"stream_cut","at_ms":[\d.]+,"gap_ms":[\d.]+\}\]`,
		`"replica":"a","status":200,"cause":"stream_cut".*"not_resumed":"unsupported_request"`,
	} {
		kit.Eventually(t, "the log has "+line, func() bool { return regexp.MustCompile(line).MatchString(f.Log.String()) })
	}
	kit.Equal(t, "lines", strings.Count(f.Log.String(), `"msg":"request"`), 2)
}

func TestARequestThatKillsEnginesReachesTwoAtMost(t *testing.T) {
	for _, midAnswer := range []bool{false, true} {
		f := startMoveFleet(t, slices.Repeat([]sim.Config{crawling}, 4), resuming(3))
		r := chatRequest(streamOf(kit.ChatPath, "Hello", longAnswer, ""), "X-Request-Id: poison")
		f.run(t.Context(), r)
		others := f.engines[1:]
		for _, engine := range others {
			engine.SetFaults(sim.Faults{Stall: !midAnswer})
		}
		kit.Must(t, f.engines[0].Close())
		second := -1
		kit.Eventually(t, "another engine has it", func() bool {
			e, _ := f.Explain("poison")
			second = slices.IndexFunc(others, func(engine *sim.Engine) bool { return engine.Stats().Requests > 0 })
			return second >= 0 && (!midAnswer || len(e.Moves) == 1)
		})
		kit.Must(t, others[second].Close())
		f.fails(r, routing.KillsEngines)
		kit.Equal(t, "requests to the rest", requests(others), others[second].Stats().Requests)
		f.WaitIdle()
	}
}

func TestAMassFailureStaysWithinTheRetryBudget(t *testing.T) {
	const streams, reserve = 400, 256
	began := time.Now()
	f := startMoveFleet(t, []sim.Config{{MaxBatch: streams}, {}}, func(cfg *config.Config) { cfg.MaxInFlight, cfg.RetryBudget = streams, 0 })
	var all []*sentRequest
	for range streams {
		all = append(all, chatRequest(streamOf(kit.ChatPath, "Hello", 12, "")))
	}
	f.place(t.Context(), all...)
	f.engines[0].SetFaults(sim.Faults{EndAfter: 8})
	var resumed int64
	for _, r := range all {
		if reply := <-r.reply; reply.Err == nil && raised(r.path, reply.Body) == "" {
			resumed++
		}
	}
	earned := int64(time.Since(began).Seconds()) // The budget gains one a second.
	within(t, "answers resumed", resumed, reserve, reserve+earned)
	within(t, "requests to b, two for each", int64(f.engines[1].Stats().Requests), resumed, 2*resumed)
	f.WaitMetric(float64(streams-resumed), "warmgate_not_resumed_total", `reason="retry_budget"`)
	f.waitQuiet()
}

func TestOnlyTheSameWeightsGoOn(t *testing.T) {
	engine := func(kind, path, revision, version string) sim.Config {
		return sim.Config{Engine: kind, ModelPath: path, Revision: revision, WeightVersion: version}
	}
	for name, c := range map[string]struct{ first, other sim.Config }{
		"vLLM's root":       {engine("vllm", "org/llama", "", ""), engine("vllm", "org/llama-tuned", "", "")},
		"SGLang's path":     {engine("sglang", "org/llama", "", ""), engine("sglang", "org/llama-tuned", "", "")},
		"SGLang's revision": {engine("sglang", "org/llama", "v1", ""), engine("sglang", "org/llama", "v2", "")},
		"SGLang's version":  {engine("sglang", "org/llama", "", "1"), engine("sglang", "org/llama", "", "2")},
		"another engine":    {engine("vllm", "org/llama", "", ""), engine("sglang", "org/llama", "", "")},
	} {
		t.Run(name, func(t *testing.T) {
			f := startMoveFleet(t, []sim.Config{c.first, c.other, c.other, c.first})
			kit.Equal(t, "moves", movesIn(f.ended(f.whole(f.cutOnA(chatRequest(shortStream))))), "a>d stream_cut")
			kit.Equal(t, "requests to other weights", requests(f.engines[1:3]), 0)
		})
	}
}

func TestWeightsThatChangeInPlaceAreNeverUsed(t *testing.T) {
	eachEngine(t, []string{"vllm", "sglang"}, func(t *testing.T, kind string) {
		t.Run("on the new replica, before any health check", func(t *testing.T) {
			f := startMoveFleet(t, []sim.Config{{Engine: kind}, {Engine: kind}}, resuming(1), func(cfg *config.Config) { cfg.HealthInterval = time.Hour })
			f.engines[1].SetFaults(sim.Faults{OtherWeights: true})
			// A sample may pick any word, so nothing in the answer itself could show the difference.
			r := chatRequest(streamOf(kit.ChatPath, "Hello", 40, `"temperature":1,`))
			kit.Equal(t, "moves", movesIn(f.fails(f.cutOnA(r), routing.NoResumesLeft)), "")
			kit.Equal(t, "refused for its weights", f.Metric("warmgate_retries_total", `replica="b"`, `cause="weights_changed"`), 1)
		})
		t.Run("under the answer", func(t *testing.T) {
			f := startMoveFleet(t, []sim.Config{{Engine: kind}, {Engine: kind}})
			r := chatRequest(shortStream)
			f.place(t.Context(), r)
			since := f.Replica("a").Since
			f.engines[0].SetFaults(sim.Faults{Stall: true, OtherWeights: true})
			kit.Eventually(t, "the change is seen", func() bool { return f.Replica("a").Since != since })
			f.engines[0].SetFaults(sim.Faults{CutAfter: 8, OtherWeights: true})
			f.fails(r, routing.NewWeights)
			kit.Equal(t, "requests to b", f.engines[1].Stats().Requests, 0)
		})
	})
}

func TestAReplicaWhoseWeightsCannotBeReadServesButContinuesNothing(t *testing.T) {
	w := startWorker(t, sim.Config{Engine: "sglang"}, "")
	w.broken.Store(new("/model_info"))
	f := startMoveFleet(t, []sim.Config{{Engine: "sglang"}})
	f.Admin(http.MethodPost, "/api/v1/replicas", `{"backend":"`+w.url+`,name=b"}`)
	f.WaitState("b", fleet.Ready)
	f.fails(f.cutOnA(chatRequest(shortStream)), routing.NoResumesLeft)
	kit.Equal(t, "requests to b", len(w.all()), 0)

	since := f.Replica("b").Since
	w.broken.Store(nil)
	kit.Eventually(t, "they are read", func() bool { return f.Replica("b").Since != since })
	kit.Equal(t, "moves", movesIn(f.ended(f.whole(f.cutOnA(chatRequest(shortStream))))), "a>b stream_cut")
}

func TestAResumedAnswerGoesAheadOfWaitingRequests(t *testing.T) {
	for name, tenants := range map[string]func(*config.Config){"one tenant": func(*config.Config) {}, "two tenants": annAndBen} {
		t.Run(name, func(t *testing.T) {
			w := startWorker(t, sim.Config{}, "")
			f := startMoveFleet(t, []sim.Config{crawling}, tenants, func(cfg *config.Config) { cfg.MaxInFlight = 1 })
			f.Admin(http.MethodPost, "/api/v1/replicas", `{"backend":"`+w.url+`,name=b"}`)
			f.WaitState("b", fleet.Ready)
			r := chatRequest(streamOf(kit.ChatPath, "Resumed", longAnswer, ""), asAnn)
			f.run(t.Context(), r)
			f.Admin(http.MethodPost, "/api/v1/replicas/a/drain", "").OK(t)
			w.SetFaults(sim.Faults{Stall: true})
			var others []<-chan kit.Reply
			for range 5 {
				others = append(others, f.Go(t.Context(), kit.ChatPath, kit.Chat, asBen))
			}
			f.WaitMetric(4, "warmgate_queued_requests")
			kit.Must(t, f.engines[0].Close())
			f.WaitMetric(5, "warmgate_queued_requests")
			w.SetFaults(sim.Faults{})
			f.whole(r)
			for _, other := range others {
				(<-other).OK(t)
			}
			order := ""
			for _, got := range w.all() {
				if got.Target == kit.ChatPath {
					order += map[bool]string{true: "R", false: "."}[strings.Contains(got.Body, "Resumed")]
				}
			}
			kit.Equal(t, "the order of b's requests", order, ".RR....")
			f.WaitIdle()
		})
	}
}

func TestAResumedAnswerGoesWhereItsPromptIsCached(t *testing.T) {
	for path := range unstreamedBodies {
		for cached := 1; cached <= 3; cached++ {
			f := startMoveFleet(t, slices.Repeat([]sim.Config{{Events: true}}, 4), func(cfg *config.Config) {
				exact := kit.ExactConfig(t)
				cfg.Routing, cfg.Tokenizers, cfg.TokenizeTimeout = exact.Routing, exact.Tokenizers, exact.TokenizeTimeout
			})
			f.WaitExact()
			r, name := &sentRequest{path: path, body: streamOf(path, thousandTokens, 40, "")}, string(rune('a'+cached))
			before := f.Replica(name).Cache.Blocks
			f.Do(t.Context(), http.MethodPost, f.engines[cached].URL()+path, r.body).OK(t)
			kit.Eventually(t, "the prompt is indexed", func() bool { return f.Replica(name).Cache.Blocks > before+50 })
			kit.Equal(t, path, movesIn(f.ended(f.whole(f.cutOnA(r)))), "a>"+name+" stream_cut")
			kit.Must(t, f.Stop(t.Context()))
		}
	}
}

func TestAResumedAnswerIsOneRequestOfItsTenant(t *testing.T) {
	eachAPI(t, func(t *testing.T, kind, path string) {
		w := startWorker(t, sim.Config{Engine: kind}, "")
		f := startMoveFleet(t, []sim.Config{{Engine: kind}}, func(cfg *config.Config) {
			*cfg = withTenants(*cfg)
			cfg.Tenants = map[string]tenant.Rules{"team": {RPM: 2, MaxInFlight: 1}}
		})
		f.Admin(http.MethodPost, "/api/v1/replicas", `{"backend":"`+w.url+`,name=b"}`)
		f.WaitState("b", fleet.Ready)
		r := &sentRequest{path: path, body: streamOf(path, thousandTokens, 40, ""), headers: []string{tenantKey}}
		w.SetFaults(sim.Faults{Stall: true})
		f.cutOnA(r)
		kit.Eventually(t, "the answer is moving", func() bool { return w.Stats().Stalled == 1 })
		f.Post(path, r.body, tenantKey).Refused(t, http.StatusTooManyRequests, "max_in_flight_exceeded")
		w.SetFaults(sim.Faults{})
		f.whole(r)
		resumed := usedBy(t, f.Router, 2)

		f.Admin(http.MethodPost, "/api/v1/replicas/a/drain", "").OK(t)
		f.Post(path, r.body, tenantKey).OK(t)
		both := usedBy(t, f.Router, 3)
		kit.Equal(t, "prompt tokens", both.PromptTokens, 2*resumed.PromptTokens)
		kit.Equal(t, "output tokens", fmt.Sprint(resumed.CompletionTokens, both.CompletionTokens), "40 80")
		f.Post(path, r.body, tenantKey).Refused(t, http.StatusTooManyRequests, "rpm_exceeded")
		salt := gjson.Get(w.last().Body, "cache_salt").Str
		for _, got := range w.all() {
			isRendering := strings.Contains(got.Target, "token") || strings.Contains(got.Target, "render")
			if !isRendering && (salt == "" || gjson.Get(got.Body, "cache_salt").Str != salt) {
				t.Errorf("%s has the salt %s, and not %q", got.Target, gjson.Get(got.Body, "cache_salt").Raw, salt)
			}
		}
	})
}

func TestStreamsPastTheMemoryBoundAreServedUnprotected(t *testing.T) {
	// A quarter of this has room for three bodies of 64 KiB, each with its log.
	f := startMoveFleet(t, make([]sim.Config, 2), func(cfg *config.Config) { cfg.MaxBuffered, cfg.MaxBody = 1<<20, 1<<20 })
	for range 2 {
		unprotected := f.Metric("warmgate_unprotected_streams_total")
		var all []*sentRequest
		for range 5 {
			all = append(all, chatRequest(shortStream+strings.Repeat(" ", 60<<10)))
		}
		f.place(t.Context(), all...)
		f.engines[0].SetFaults(sim.Faults{StallAfter: 8})
		f.WaitMetric(3*(64+8)<<10, "warmgate_buffered_bytes")
		kit.Eventually(t, "all have begun", func() bool { return f.engines[0].Stats().Stalled == 5 })
		f.engines[0].SetFaults(sim.Faults{})
		for _, r := range all {
			kit.Equal(t, "a reason for an answer that never broke", f.ended(f.whole(r)).NotResumed, "")
		}
		f.WaitMetric(unprotected+2, "warmgate_unprotected_streams_total")
		f.waitQuiet()
	}
	e := f.fails(f.cutOnA(chatRequest(shortStream+strings.Repeat(" ", 300<<10))), routing.NotKept)
	kit.Equal(t, "unprotected", e.Unprotected, true)
}

func TestALongAnswerThatHasMovedStaysWithinTheMemoryBound(t *testing.T) {
	f := startMoveFleet(t, make([]sim.Config, 2), func(cfg *config.Config) { cfg.MaxBuffered, cfg.MaxBody = 64<<10, 64<<10 })
	e := f.ended(f.whole(f.cutOnA(chatRequest(streamOf(kit.ChatPath, "Hello", 5000, "")))))
	kit.Equal(t, "moves", movesIn(e), "a>b stream_cut")
	kit.Equal(t, "unprotected", e.Unprotected, true)
	f.waitQuiet()
}

func TestAClientThatLeavesInMidMoveFreesEverything(t *testing.T) {
	for _, onPurpose := range []bool{false, true} {
		for _, faults := range []sim.Faults{{Stall: true}, {StallAfter: 1}, {StallAfter: 12}} {
			f := startMoveFleet(t, []sim.Config{crawling, {}})
			ctx, leave := context.WithCancel(t.Context())
			f.run(ctx, chatRequest(streamOf(kit.ChatPath, "Hello", longAnswer, "")))
			f.engines[1].SetFaults(faults)
			if onPurpose {
				f.empty("a")
			} else {
				kit.Must(t, f.engines[0].Close())
			}
			f.waitHeldBy(1)
			leave()
			f.WaitMetric(1, "warmgate_errors_total", `cause="client_gone"`)
			f.waitQuiet()
			kit.Equal(t, "not resumed", f.Metric("warmgate_not_resumed_total"), 0)
			kit.Equal(t, "blamed on b", f.Metric("warmgate_retries_total", `replica="b"`), 0)
		}
	}
}

func TestAResumedResponseIsNotFoundAfterwards(t *testing.T) {
	var cfg config.Config
	f := startMoveFleet(t, make([]sim.Config, 2), func(c *config.Config) {
		c.StateDir, c.ClusterListen, c.ClusterKeys = t.TempDir(), "127.0.0.1:0", [][]byte{make([]byte, 32)}
		cfg = *c
	})
	joining := cfg
	joining.StateDir, joining.Join = "", []string{f.Status().Cluster.Members[0].Address}
	peer := kit.StartReady(t, joining)
	kept, _ := createResponse(t, f.Router, "")
	id := responseID.FindString(f.whole(f.cutOnA(&sentRequest{path: responsesPath, body: streamOf(responsesPath, "Hello", 40, "")})).Body)
	f.engines[0].SetFaults(sim.Faults{})
	check := func(router *kit.Router) {
		t.Helper()
		router.Get(responsesPath + "/" + kept).OK(t)
		router.Get(responsesPath+"/"+id).Refused(t, http.StatusNotFound, "response_not_found")
		router.Post(responsesPath, `{"model":"sim-model","input":"More"`+followUp(id)+"}").Refused(t, http.StatusNotFound, "response_not_found")
	}
	check(f.Router)
	kit.Eventually(t, "the peer has heard", func() bool {
		return gjson.Get(peer.Get(responsesPath+"/"+id).Body, "error.code").Str == "response_not_found"
	})
	check(peer)
	kit.Must(t, peer.Stop(t.Context()))
	kit.Must(t, f.Stop(t.Context()))
	check(kit.StartReady(t, cfg))
}

func TestAdaptersAndAliasesGoOnAsTheyBegan(t *testing.T) {
	eachAPI(t, func(t *testing.T, kind, path string) {
		with := sim.Config{Engine: kind, Adapters: []string{"tuned"}}
		f := startMoveFleet(t, []sim.Config{with, {Engine: kind}, with}, func(cfg *config.Config) {
			cfg.Aliases = map[string]string{"plain": sim.DefaultModel, "nickname": "tuned"}
		})
		for asked, model := range map[string]string{"plain": sim.DefaultModel, "tuned": "tuned", "nickname": "tuned"} {
			if model == "tuned" && kind == "sglang" && path == responsesPath {
				continue // The router refuses this, since SGLang would answer from the base model.
			}
			r := &sentRequest{path: path, body: strings.Replace(streamOf(path, "Hello", 40, ""), sim.DefaultModel, asked, 1)}
			f.engines[0].SetFaults(sim.Faults{})
			want := textOf(f.Post(path, r.body).OK(t).Body)
			reply := (<-f.cutOnA(r).reply).OK(t)
			kit.Equal(t, "text of "+asked, textOf(reply.Body), want)
			if moves := movesIn(f.ended(reply)); moves != "a>c stream_cut" && (model == "tuned" || moves != "a>b stream_cut") {
				t.Errorf("%s moved so: %q", asked, moves)
			}
			names := regexp.MustCompile(`"model":"[^"]*"`).FindAllString(reply.Body, -1)
			kit.Equal(t, "names of "+asked, len(slices.Compact(names)), 1)
		}
	})
}

func TestAnUnbrokenStreamIsUnchanged(t *testing.T) {
	eachAPI(t, func(t *testing.T, kind, path string) {
		body := streamOf(path, "Think before you answer. Use unusual characters.", 300, `"stream_options":{"include_usage":true},`)
		f := startMoveFleet(t, []sim.Config{{Engine: kind}})
		stream := f.Do(t.Context(), http.MethodPost, f.oracle.URL()+path, body).OK(t).Body
		router, engine := mockRouter(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			for piece := range slices.Chunk([]byte(stream), 333) {
				_, _ = w.Write(piece)
				_ = http.NewResponseController(w).Flush()
			}
		}, takenFor(kind))
		kit.Equal(t, "reply", router.Post(path, body).OK(t).Body, stream)
		kit.Equal(t, "request", engine.Last().Body, body)
		router.WaitIdle()
	})
}

func TestALimitThatTheAPIIgnoresDoesNotShortenAResumedAnswer(t *testing.T) {
	f := startMoveFleet(t, []sim.Config{{}, {}})
	f.whole(f.cutOnA(chatRequest(streamOf(kit.ChatPath, "Hello", 40, `"max_output_tokens":20,`))))
}

func TestAMovedAnswersTokensAreCounted(t *testing.T) {
	f := startMoveFleet(t, []sim.Config{crawling, {}})
	r := chatRequest(streamOf(kit.ChatPath, "Hello", longAnswer, ""))
	f.run(t.Context(), r)
	f.empty("a")
	f.ended(f.whole(r))
	f.WaitIdle()
	kit.Eventually(t, "its output is counted", func() bool { return f.Metric("warmgate_tokens_total", `kind="completion"`) == longAnswer })
}

func TestADeathOnAPooledConnectionCountsAsOne(t *testing.T) {
	f := startMoveFleet(t, slices.Repeat([]sim.Config{crawling}, 3))
	first := chatRequest(streamOf(kit.ChatPath, "Hi", 1, ""))
	f.place(t.Context(), first)
	f.engines[0].SetFaults(sim.Faults{})
	f.whole(first)
	r := chatRequest(streamOf(kit.ChatPath, "Hello", longAnswer, ""))
	f.place(t.Context(), r)
	kit.Must(t, f.engines[0].Close())
	second := -1
	kit.Eventually(t, "another engine streams it", func() bool {
		second = slices.IndexFunc(f.engines[1:], func(engine *sim.Engine) bool { return engine.Stats().GeneratedTokens > 3 })
		return second >= 0
	})
	kit.Must(t, f.engines[1+second].Close())
	f.fails(r, routing.KillsEngines)
}

func TestABrokenAnswerWaitsForAReplicaThatIsAboutToReturn(t *testing.T) {
	f := startMoveFleet(t, []sim.Config{crawling, {}})
	r := chatRequest(streamOf(kit.ChatPath, "Hello", longAnswer, ""))
	f.run(t.Context(), r)
	f.Admin(http.MethodPost, "/api/v1/replicas/b/drain", "").OK(t)
	kit.Must(t, f.engines[0].Close())
	kit.Eventually(t, "a is ejected", func() bool { return f.Replica("a").State == fleet.Ejected })
	f.Admin(http.MethodDelete, "/api/v1/replicas/b/drain", "").OK(t)
	f.whole(r)
}
