package qualify

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

const notAllNormal = "FAIL_INDEPENDENT_ALL_OFFERED_NORMAL_GATE"

type injectedFault struct {
	name           string
	status, reason string
	inject         func(*harness)

	engine  sim.Config
	workers string // by default b alone, which spares the outage
	routing string // by default rr
}

func beforeRecorder(hop string, f fault) func(*harness) {
	return func(h *harness) { h.beforeRecorder[hop] = f }
}

func inEngines(f fault) func(*harness) { return func(h *harness) { h.behindEveryRecorder(f) } }

func diverted(from, to string, p phase) func(*harness) {
	return func(h *harness) { h.beforeRecorder[from] = h.divertingTo(to).during(p) }
}

func simulated(worker string, faults sim.Faults) func(*harness) {
	return func(h *harness) { h.engines[worker].SetFaults(faults) }
}

func withShortTimeout(inject func(*harness)) func(*harness) {
	return func(h *harness) {
		h.options.timeout = shortTimeout
		inject(h)
	}
}

// wrongTokenizer still loads, but merges nothing.
func wrongTokenizer(h *harness) {
	h.options.members = nil // An engine's tokenize route cannot stand in for a request with a response_format.
	path := filepath.Join(h.setup.Config.Tokenizers[""], "tokenizer.json")
	content, err := os.ReadFile(path)
	kit.Must(h.t, err)
	kit.Must(h.t, os.WriteFile(path, []byte(strings.Replace(string(content), `"merges":`, `"merges":[],"unused":`, 1)), 0o644))
}

// recomputing has the decoder d answer well, by computing each prompt itself. Like TensorRT-LLM, it says how long that took.
func recomputing(kind string) func(*harness) {
	return withShortTimeout(func(h *harness) {
		if kind == "sglang" { // Its prefills would wait for the decoder.
			h.engines["p"].SetFaults(sim.Faults{OmitHandoff: true})
		}
		alone := relay(kit.Sim(h.t, quick(sim.Config{Engine: kind})).Addr())
		h.behindRecorder["d"] = fault(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			w.Header().Set("Server-Timing", "server_ttft;dur=1")
			alone.ServeHTTP(w, r)
		}).during(anyPhase)
	})
}

func injectedFaults() []injectedFault {
	var (
		noDone       = editingReplies(`data: \[DONE\]\n\n`, "")
		twoDones     = editingReplies(`data: \[DONE\]\n\n`, "$0$0")
		noContent    = editingReplies(`"content":"[^"]*"`, `"content":""`)
		lowLimit     = editingRequests(`"response_format"`, `"max_tokens":3,"ignored"`)
		respelled    = editingRequests(`"temperature":0\.0`, `"temperature":0`)
		reworded     = editingReplies(`"content":"`, "${0}so ")
		rewordedLate = editingReplies(`"delta":\{"content":"`, "${0}so ")
		recounted    = editingReplies(`"completion_tokens":`, "${0}1")
		paperedOver  = editingReplies(`(?s)(data: \{"error".*)?\z`, "data: [DONE]\n\n")
	)
	all := []injectedFault{
		{name: "worker never ready", status: "FAIL_ROUTER_NOT_READY", reason: "holds b not ready", inject: withShortTimeout(beforeRecorder("b", answering(500)))},
		{name: "no recovery", status: "FAIL_RECOVERY", reason: "after the outage, the router holds b not ready", workers: "a b", inject: withShortTimeout(beforeRecorder("b", stayingDown()))},
		{name: "recovered worker passed over", status: "FAIL_RECOVERY", reason: "went to a, though its prefix is on b", routing: exact, workers: "a b", inject: diverted("b", "a", recovery)},
		{name: "recovered worker gets no turn", status: "FAIL_RECOVERY", reason: "split 4:0, not evenly", workers: "a b", inject: diverted("b", "a", recovery)},
		{name: "one of three gets no turn", status: "FAIL_RECOVERY", reason: "leaving out b", workers: "a b c", inject: diverted("b", "a", recovery)},
		{name: "recovered decoder passed over", status: "FAIL_RECOVERY", reason: "d2 got no request", workers: "p d1 d2", inject: diverted("d2", "d1", recovery)},
		{name: "idle decoder", status: "FAIL_IDLE_WORKER", reason: "by way of d2", workers: "p d1 d2", inject: diverted("d2", "d1", anyPhase)},
		{name: "no survivor", status: "FAIL_SURVIVOR", reason: "with b cut off, request", workers: "a b", inject: beforeRecorder("a", answering(500).during(survivor))},

		{name: "engine omits [DONE]", status: "FAIL_NATIVE_CONTROL", reason: "0 [DONE]", inject: inEngines(noDone)},
		{name: "second engine answers nothing", status: "FAIL_NATIVE_CONTROL", reason: "straight to b", workers: "a b", inject: func(h *harness) { h.behindRecorder["b"] = noContent }},
		{name: "engines cannot hand off", status: "FAIL_OR_BLOCKED_NATIVE_PD", reason: "p and d", workers: "p d", inject: simulated("d", sim.Faults{FailTransfer: true})},
		{name: "cold request refused", status: "FAIL_WARM_UP", reason: "status 400", inject: inEngines(answering(400).during(cold))},

		{name: "missing [DONE]", status: notAllNormal, reason: "0 [DONE]", inject: beforeRecorder(router, noDone.during(mainPhase))},
		{name: "doubled [DONE]", status: notAllNormal, reason: "2 [DONE]", inject: beforeRecorder(router, twoDones.during(mainPhase))},
		{name: "empty answer", status: notAllNormal, reason: "the answer is empty", inject: inEngines(noContent.during(mainPhase))},
		{name: "answer cut by length", status: notAllNormal, reason: `"length"`, inject: inEngines(lowLimit.during(mainPhase))},

		{name: "altered request", status: "FAIL_BODY_ALTERED", reason: "reached b altered", inject: beforeRecorder("b", respelled.during(mainPhase))},
		{name: "altered reply", status: "FAIL_BODY_ALTERED", reason: "reached the client altered", inject: beforeRecorder(router, reworded.during(mainPhase))},
		{name: "altered prefill leg", status: "FAIL_BODY_ALTERED", reason: "reached p altered", workers: "p d", inject: beforeRecorder("p", respelled.during(mainPhase))},
		{name: "altered decode leg", status: "FAIL_BODY_ALTERED", reason: "reached d altered", workers: "p d", inject: beforeRecorder("d", respelled.during(mainPhase))},
		{name: "altered split reply", status: "FAIL_BODY_ALTERED", reason: "reached the client altered", workers: "p d", inject: beforeRecorder(router, reworded.during(cold))},
		{name: "altered split stream", status: "FAIL_BODY_ALTERED", reason: "reached the client altered", workers: "p d", inject: beforeRecorder(router, rewordedLate.during(mainPhase))},
		{name: "altered split usage", status: "FAIL_BODY_ALTERED", reason: "reached the client altered", workers: "p d", inject: beforeRecorder(router, recounted.during(mainPhase))},

		{name: "misrouted under rr", status: "FAIL_PLACEMENT", reason: "split 6:0, not evenly", workers: "a b", inject: diverted("b", "a", mainPhase)},
		{name: "misrouted under exact", status: "FAIL_PLACEMENT", reason: "went to a, though its prefix is on b", routing: exact, workers: "a b", inject: diverted("b", "a", mainPhase)},
		{name: "misrouted prefill", status: "FAIL_PLACEMENT", reason: "went to p1, though", routing: exact, workers: "p1 p2 d", inject: diverted("p2", "p1", mainPhase)},

		{name: "routed by prefix", status: "FAIL_PLACEMENT", reason: `"prefix", not exact (the router's reason: un`, routing: exact, inject: func(h *harness) {
			h.options.members = map[string]any{"truncate_prompt_tokens": 4096}
		}},
		{name: "wrong tokenizer", status: "PARTIAL_TOKENIZER_REFUSED", reason: "differ from the engine's", routing: exact, inject: wrongTokenizer},
		{name: "wrong tokenizer and no other", status: blockedByAttestation, reason: `"tokens"`, routing: exact, engine: sim.Config{NoTokenize: true}, inject: wrongTokenizer},

		{name: "unknown model forwarded", status: "FAIL_NEGATIVE_CONTROL", reason: "unknown model reached", inject: beforeRecorder(router, editingRequests(`no-such-model-\w+`, sim.DefaultModel).during(negative))},
		{name: "unknown model answered 500", status: "FAIL_NEGATIVE_CONTROL", reason: "status 500", inject: beforeRecorder(router, answering(500).during(negative))},

		{name: "cancel swallowed before the recorder", status: "FAIL_CANCEL", reason: "stayed open", engine: shortContext, inject: func(h *harness) {
			h.beforeRecorder[router] = hidingHangUps(h.t.Context()).during(cancel)
		}},
		{name: "cancel swallowed behind the recorder", status: "FAIL_CANCEL", reason: "went on generating", engine: shortContext, inject: func(h *harness) {
			h.behindEveryRecorder(hidingHangUps(h.t.Context()).during(cancel))
		}},
		{name: "cancel swallowed before SGLang, which counts one token less", status: "FAIL_CANCEL", reason: "went on generating", engine: sim.Config{Engine: "sglang", MaxModelLen: shortContext.MaxModelLen, DecodeStep: shortContext.DecodeStep}, inject: func(h *harness) {
			h.behindEveryRecorder(hidingHangUps(h.t.Context()).during(cancel))
		}},
		{name: "cut stream papered over", status: "FAIL_CUT_STREAM", reason: "ended with no error", inject: beforeRecorder(router, paperedOver.during(cut))},
	}
	for _, kind := range engineKinds {
		engine := sim.Config{Engine: kind}
		all = append(all,
			injectedFault{name: kind + " recomputes", status: "FAIL_TRANSFER", reason: "transfer: ", engine: engine, workers: "p d", inject: recomputing(kind)},
			injectedFault{name: kind + " forgets", status: "FAIL_CACHE_HITS", reason: "rose by only 0 on b", engine: engine, routing: exact, inject: simulated("b", sim.Faults{ForgetCache: true})},
		)
	}
	return all
}

func TestInjectedFaultGetsItsStatus(t *testing.T) {
	t.Parallel()
	for _, f := range injectedFaults() {
		inParallel(t, f.name, func(t *testing.T) {
			h := newHarness(t, cmp.Or(f.routing, roundRobin)).attach(f.engine, cmp.Or(f.workers, "b"))
			f.inject(h)
			kit.Equal(t, "topology qualified", h.expect(f.status, f.reason).TopologyQualified, "")
		})
	}
}

// The fault for returnGate needs cgo, and so has a file of its own.
func TestEveryGateHasAnInjectedFault(t *testing.T) {
	for _, g := range append([]gate{nativeGate, routerGate}, trafficGates...) {
		kit.Equal(t, g.name, slices.ContainsFunc(injectedFaults(), func(f injectedFault) bool { return f.status == g.status }), true)
	}
}
