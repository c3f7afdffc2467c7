package proxy_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestEitherLegsFailureIsRetriedOnAnotherPair(t *testing.T) {
	faults := map[string]sim.Faults{"500": {Status: http.StatusInternalServerError}, "reset": {Reset: true}, "hang": {Stall: true}}
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		for name, fault := range faults {
			for _, role := range []string{"prefill", "decode"} {
				t.Run(role+" "+name, func(t *testing.T) {
					t.Parallel()
					// Were the other leg not cancelled, it would outlast the test.
					f := startSplit(t, sim.Config{Engine: kind, HandoffTimeout: time.Hour}, 2, 2, func(f *splitFleet) {
						if fault.Stall && role == "prefill" {
							f.config.PrefillTimeout = 2 * time.Second
						} else if fault.Stall {
							f.config.FirstByteTimeout = 2 * time.Second
						}
					})
					bad := map[string]*worker{"prefill": f.prefills[0], "decode": f.decoders[0]}[role]
					bad.SetFaults(fault)
					reply := f.Post(kit.ChatPath, kit.ChatStream).OK(t)
					kit.Equal(t, "whole", strings.HasSuffix(reply.Body, "data: [DONE]\n\n"), true)
					kit.Equal(t, "legs on the bad replica", bad.Stats().Requests, 1)
					kit.Equal(t, "transfers and recomputes", fmt.Sprint(total(f.decoders, transfers), total(f.decoders, recomputed)), "1 0")
					kit.Equal(t, "retries", f.Metric("warmgate_retries_total"), 1)
					legs := slices.Concat(f.prefills[0].all(), f.prefills[1].all())
					if kind != "vllm" && legs[0].Body == legs[1].Body || legs[0].Header.Get("X-Request-Id") == legs[1].Header.Get("X-Request-Id") {
						t.Errorf("the retry has the same ids: %v", legs)
					}
					f.waitQuiet()
				})
			}
		}
	})
}

// TensorRT-LLM's 400 is doubted, which the fleet's tests cover.
func TestEitherLegs400ReachesTheClientAsItWas(t *testing.T) {
	eachEngine(t, []string{"vllm", "sglang"}, func(t *testing.T, kind string) {
		f := startSplit(t, sim.Config{Engine: kind, HandoffTimeout: time.Hour}, 1, 1)
		for _, bad := range f.workers() {
			bad.SetFaults(sim.Faults{Status: http.StatusBadRequest})
			direct := f.Do(t.Context(), http.MethodPost, bad.URL()+kit.ChatPath, kit.Chat)
			for _, body := range slices.Repeat([]string{kit.Chat, kit.ChatStream}, 10) {
				reply := f.Post(kit.ChatPath, body)
				kit.Equal(t, "reply", fmt.Sprint(reply.Status, reply.Body, reply.Err), fmt.Sprint(400, direct.Body, nil))
			}
			bad.SetFaults(sim.Faults{})
			f.waitQuiet()
		}
		kit.Equal(t, "retries and ejections", f.Metric("warmgate_retries_total")+f.Metric("warmgate_ejections_total"), 0)
	})
}

func TestPrefillsErrorEventUnder200CancelsTheDecoder(t *testing.T) {
	f := startSplit(t, sim.Config{Engine: "sglang", HandoffTimeout: time.Hour}, 1, 1)
	f.prefills[0].SetFaults(sim.Faults{ErrorAfter: 1})
	f.Post(kit.ChatPath, kit.ChatStream).Refused(t, http.StatusInternalServerError, "prefill_failed")
	f.waitQuiet()
}

func TestClientThatLeavesCancelsBothLegs(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		f := startSplit(t, sim.Config{Engine: kind, HandoffTimeout: time.Hour}, 1, 1)
		for _, stalled := range f.workers() {
			stalled.SetFaults(sim.Faults{Stall: true})
			ctx, hangUp := context.WithCancel(t.Context())
			f.Go(ctx, kit.ChatPath, kit.ChatStream)
			kit.Eventually(t, "the leg is held", func() bool { return stalled.Stats().Stalled == 1 })
			hangUp()
			f.waitQuiet()
			stalled.SetFaults(sim.Faults{})
		}
		f.WaitMetric(2, "warmgate_errors_total", "client_gone")
	})
}

func TestPrefillsLoadEndsWithItsLeg(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		f := startSplit(t, sim.Config{Engine: kind}, 1, 3, func(f *splitFleet) { f.config.MaxInFlight = 1 })
		for _, decoder := range f.decoders {
			decoder.SetFaults(sim.Faults{StallAfter: 2})
		}
		var streams []<-chan kit.Reply
		for range 5 {
			streams = append(streams, f.Go(t.Context(), kit.ChatPath, kit.ChatStream))
		}
		f.WaitMetric(3, "warmgate_time_to_first_token_seconds_count")
		f.WaitMetric(0, "warmgate_in_flight_requests", `replica="a"`)
		f.WaitMetric(2, "warmgate_queued_requests")
		kit.Equal(t, "prefill legs", total(f.prefills, received), 3)
		for _, decoder := range f.decoders {
			decoder.SetFaults(sim.Faults{})
		}
		for _, stream := range streams {
			(<-stream).OK(t)
		}
		kit.Equal(t, "transfers", total(f.decoders, transfers), 5)
	})
}

func TestNoPrefillLeft(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		for _, fallback := range []string{"decode", "refuse"} {
			f := startSplit(t, sim.Config{Engine: kind}, 1, 1, func(f *splitFleet) {
				f.config.PrefillFallback, f.config.Backends[0].Host = fallback, f.prefills[0].Addr()
			})
			kit.Must(t, f.prefills[0].Close())
			// The first finds that it is gone, and the second knows.
			for _, code := range []string{"engine_unreachable", "no_ready_replica"} {
				reply := f.Post(kit.ChatPath, kit.Chat)
				if kind == "sglang" || fallback == "refuse" {
					reply.Refused(t, http.StatusServiceUnavailable, code)
					kit.Equal(t, "decode legs", total(f.decoders, received), 0)
				} else {
					reply.OK(t)
				}
			}
			kit.Equal(t, "fall-backs", f.Metric("warmgate_local_prefills_total", "no_prefill"), float64(total(f.decoders, recomputed)))
			kit.Equal(t, "status", strings.Contains(f.Replica("b").Pairing, "it has no prefill"), true)
		}
	})
}

func TestRandomFaultsAndCancelsLeaveNothingBehind(t *testing.T) {
	faults := []sim.Faults{
		{},
		{},
		{},
		{},
		{},
		{},
		{Status: 400},
		{Status: 500},
		{Status: 503},
		{Reset: true},
		{Stall: true},
		{CutAfter: 2},
		{ErrorAfter: 2},
		{StallAfter: 2},
		{OmitHandoff: true},
		{FailTransfer: true},
	}
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		engine := sim.Config{Engine: kind, HandoffTimeout: time.Hour, DecodeStep: time.Millisecond, PrefillRate: 1e6}
		converged := kit.Sim(t, sim.Config{Engine: kind})
		f := startSplit(t, engine, 3, 3, func(f *splitFleet) {
			f.config.Routing, f.config.MaxInFlight, f.config.HealthFailures, f.config.LocalPrefillTokens = "prefix", 3, 1000, 8
		})
		f.waitQuiet()
		before := goleak.IgnoreCurrent()

		var clients sync.WaitGroup
		var completed atomic.Int32
		for seed := range uint64(12) {
			clients.Go(func() {
				random := rand.New(rand.NewPCG(seed, 4))
				for i := range 25 {
					f.workers()[random.IntN(6)].SetFaults(faults[random.IntN(len(faults))])
					body := fmt.Sprintf(`{"model":"sim-model","max_tokens":6,"stream":%v,"prompt":"Client %d asks its question number %d now."}`, random.IntN(2) == 0, seed, i)
					ctx, hangUp := context.WithTimeout(t.Context(), time.Duration(1<<random.IntN(11))*time.Millisecond/2)
					reply := f.Do(ctx, http.MethodPost, f.URL+"/v1/completions", body)
					hangUp()
					if reply.Status == http.StatusOK && reply.Err == nil && !strings.Contains(reply.Body, `"error"`) {
						completed.Add(1)
						kit.Equal(t, "answer", textOf(reply.Body), textOf(f.Do(t.Context(), http.MethodPost, converged.URL()+"/v1/completions", body).Body))
					}
				}
			})
		}
		clients.Wait()
		f.waitQuiet()
		t.Logf("%d of 300 completed, with %g retries", completed.Load(), f.Metric("warmgate_retries_total"))
		for _, w := range f.workers() {
			w.SetFaults(sim.Faults{})
		}
		f.Post(kit.ChatPath, kit.Chat).OK(t)
		f.Client.CloseIdleConnections()
		kit.Eventually(t, "the router's goroutines are back", func() bool {
			err := goleak.Find(before)
			return err == nil || !regexp.MustCompile(`warmgate/(proxy|pd|routing)\.`).MatchString(err.Error())
		})
	})
}

func TestWarmPrefillThatCannotHandOffIsPassedOverAndBlamed(t *testing.T) {
	for name, c := range map[string]struct {
		kind   string
		stream bool
		fault  sim.Faults
	}{
		"500":         {"vllm", false, sim.Faults{FailTransfer: true}},
		"error event": {"vllm", true, sim.Faults{FailTransfer: true}},
		"cut":         {"trtllm", true, sim.Faults{FailTransfer: true}},
		"no handoff":  {"vllm", false, sim.Faults{OmitHandoff: true}},
	} {
		t.Run(name, func(t *testing.T) {
			f := startSplit(t, sim.Config{Engine: c.kind}, 2, 3, func(f *splitFleet) { f.config.SessionHeader = "X-Session" })
			body := chatWith(fmt.Sprintf(`"stream":%v,`, c.stream))
			f.Post(kit.ChatPath, body, "X-Session: pinned to a").OK(t)
			f.prefills[0].SetFaults(c.fault)
			for range 12 {
				if reply := f.Post(kit.ChatPath, body, "X-Session: pinned to a").OK(t); strings.Contains(reply.Body, `"error"`) {
					t.Errorf("the client saw the failure: %s", reply.Body)
				}
			}
			if legs := f.prefills[0].Stats().Requests; legs > 4 {
				t.Errorf("the bad prefill got %d legs", legs)
			}
			kit.Equal(t, "decoders ejected", f.Metric("warmgate_ejections_total")-f.Metric("warmgate_ejections_total", `replica="a"`), 0)
		})
	}
}

func TestHungConcurrentLegIsNotBlamedOnItsPartner(t *testing.T) {
	f := startSplit(t, sim.Config{Engine: "sglang", HandoffTimeout: time.Hour}, 2, 2, func(f *splitFleet) { f.config.PrefillTimeout = 3 * time.Second })
	f.decoders[0].SetFaults(sim.Faults{Stall: true})
	var replies []<-chan kit.Reply
	for range 8 {
		replies = append(replies, f.Go(t.Context(), kit.ChatPath, kit.Chat))
	}
	for _, reply := range replies {
		kit.Equal(t, "decoder", (<-reply).OK(t).Replica(), "d")
	}
	kit.Equal(t, "others ejected", f.Metric("warmgate_ejections_total")-f.Metric("warmgate_ejections_total", `replica="c"`), 0)
}

func TestDrainOfAPrefillWaitsForItsBlocksToBePulled(t *testing.T) {
	f := startSplit(t, sim.Config{}, 1, 1)
	f.decoders[0].SetFaults(sim.Faults{Stall: true})
	reply := f.Go(t.Context(), kit.ChatPath, kit.ChatStream)
	kit.Eventually(t, "the decoder has it", func() bool { return f.decoders[0].Stats().Stalled == 1 })
	client, err := admin.NewClient(f.AdminAddr(), kit.AdminToken)
	kit.Must(t, err)
	_, err = client.Drain(t.Context(), "a", true)
	kit.Must(t, err)
	_, err = client.WaitIdle(t.Context(), "a", func(admin.Draining) { f.decoders[0].SetFaults(sim.Faults{}) })
	kit.Must(t, err)
	kit.Equal(t, "transfers by then", f.decoders[0].Stats().Transfers, 1)
	(<-reply).OK(t)
}

func TestWaiterThatNeedsOnlyADecoderPassesOneThatNeedsAPair(t *testing.T) {
	f := startSplit(t, sim.Config{}, 1, 2, func(f *splitFleet) { f.config.MaxInFlight, f.config.QueueTimeout = 1, time.Hour })
	for _, w := range f.workers() {
		w.SetFaults(sim.Faults{Stall: true})
	}
	f.Go(t.Context(), kit.ChatPath, kit.Chat)
	f.WaitMetric(2, "warmgate_in_flight_requests")
	f.Go(t.Context(), kit.ChatPath, chatWith(`"n":2,`))
	f.WaitMetric(3, "warmgate_in_flight_requests")
	f.Go(t.Context(), kit.ChatPath, kit.Chat)
	f.WaitMetric(1, "warmgate_queued_requests")
	last := f.Go(t.Context(), kit.ChatPath, chatWith(`"n":2,`))
	f.WaitMetric(2, "warmgate_queued_requests")
	f.decoders[1].SetFaults(sim.Faults{})
	(<-last).OK(t)
}

// A port forwarder accepts for a dead engine, so the first failure looks like a stale connection, and a second would be the last.
func TestDeadPrefillBehindAForwarderIsPassedOver(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		f := startSplit(t, sim.Config{Engine: kind, HandoffTimeout: time.Hour}, 2, 1, func(f *splitFleet) { f.config.SessionHeader = "X-Session" })
		const session = "X-Session: pinned to a"
		prefill := func(reply kit.Reply) string { return reply.OK(t).Header.Get("X-Warmgate-Prefill") }
		kit.Equal(t, "at first", prefill(f.Post(kit.ChatPath, kit.Chat, session)), "a")
		f.waitQuiet()
		kit.Must(t, f.prefills[0].Close())
		kit.Equal(t, "once it is dead", prefill(f.Post(kit.ChatPath, kit.Chat, session)), "b")
		if legs := len(f.prefills[0].all()); legs > 2 {
			t.Errorf("its forwarder took %d legs", legs)
		}
	})
}

func TestSoleDecoderThatFailsFirstIsRetriedWithAnotherPrefill(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		f := startSplit(t, sim.Config{Engine: kind}, 2, 1)
		f.prefills[0].SetFaults(sim.Faults{FailTransfer: true})
		kit.Equal(t, "prefill", f.Post(kit.ChatPath, kit.Chat).OK(t).Header.Get("X-Warmgate-Prefill"), "b")
		kit.Equal(t, "retries", f.Metric("warmgate_retries_total"), 1)
		kit.Equal(t, "transfers and recomputes", fmt.Sprint(total(f.decoders, transfers), total(f.decoders, recomputed)), "1 0")
	})
}

func TestSoleDecodersOwnErrorIsRetriedOnlyOnceAndWithAnotherPrefill(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		for prefills, legs := range map[int]int{1: 1, 3: 2} {
			f := startSplit(t, sim.Config{Engine: kind, HandoffTimeout: time.Hour}, prefills, 1)
			f.decoders[0].SetFaults(sim.Faults{Status: http.StatusInternalServerError})
			kit.Equal(t, "status", f.Post(kit.ChatPath, kit.Chat).Status, http.StatusInternalServerError)
			kit.Equal(t, "decode legs", total(f.decoders, received), legs)
			f.waitQuiet()
		}
	})
}
