//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func simulatedFleet(t *testing.T, kind string, flags ...string) (*fleet, *sim.Engine) {
	t.Helper()
	simulated := kit.Sim(t, sim.Config{Engine: kind, APIKey: engineKey, Models: []string{model}})
	e := &engine{process: &process{name: "a"}, endpoint: endpoint{simulated.URL(), engineKey}}
	return &fleet{engines: []*engine{e}, router: startRouter(t, []*engine{e}, flags...), sdk: startSDK(t)}, simulated
}

// The engines are simulated, since a real one cannot be made to fail in each way.
func TestSDKsRaiseOnEveryFailure(t *testing.T) {
	for _, kind := range []string{"vllm", "sglang"} {
		f, simulated := simulatedFleet(t, kind, "--resumes", "0")
		for _, a := range apis {
			for name, faults := range map[string]sim.Faults{
				"early end": {EndAfter: 6}, "error": {ErrorAfter: 6}, "cut": {CutAfter: 6}, "abort": {AbortAfter: 4},
			} {
				if kind == "sglang" && a.name == messages.name && faults.AbortAfter > 0 {
					continue // SGLang gives that the stop reason of a good answer.
				}
				t.Run(kind+"/"+a.name+"/"+name, func(t *testing.T) {
					simulated.SetFaults(sim.Faults{})
					f.ask(t, a, true) // A good answer keeps the replica from being ejected for the cuts.
					simulated.SetFaults(faults)
					// A lost connection raises another exception, so these show that the event itself was understood.
					want := map[bool]string{false: "APIError", true: "APIStatusError"}[a.name == messages.name]
					if r := f.sdk.call(t, f.router.alice, a.method, a.request(true)); r.err != want || a.textOf(r) == "" {
						t.Errorf("got %q after %q: %s; want %s after some text", r.err, a.textOf(r), r.body.Raw, want)
					}
					if faults.AbortAfter > 0 {
						expectRaised(t, f.sdk.call(t, f.router.alice, a.method, a.request(false)), http.StatusBadGateway, "The engine")
					}
				})
			}
			simulated.SetFaults(sim.Faults{QueueFull: true})
			expectRaised(t, f.sdk.call(t, f.router.alice, a.method, a.request(true)), http.StatusServiceUnavailable, "queue is full")
		}
		unknown := f.sdk.call(t, f.router.alice, messages.method, messages.request(false, params{"model": "none"}))
		expectRaised(t, unknown, http.StatusNotFound, "not_found_error")
	}
}

func expectRaised(t *testing.T, r reply, status int, text string) {
	t.Helper()
	if r.err == "" || r.status != status || !strings.Contains(r.body.Raw, text) {
		t.Errorf("got %q with %d %s, want an exception with %d and %q", r.err, r.status, r.body.Raw, status, text)
	}
}

func TestSDKsPassOverComments(t *testing.T) {
	f, simulated := simulatedFleet(t, "vllm", "--keep-alive", "20ms")
	for _, a := range apis {
		for _, status := range []int{0, http.StatusBadRequest} {
			simulated.SetFaults(sim.Faults{Stall: true})
			f.sdk.begin(t, f.router.alice, a.method, a.request(true))
			f.sdk.awaitHead(t) // Only a comment can have brought it.
			simulated.SetFaults(sim.Faults{Status: status})
			r := f.sdk.finish(t)
			if status != 0 {
				expectRaised(t, r, http.StatusOK, "Simulated fault.")
			} else if a.textOf(r.ok(t)) == "" {
				t.Errorf("%s has no text", a.name)
			}
		}
	}
}

// checkWholeAnswers requires that no form of a good answer is taken for a failure. Tools are asked for with
// toolChoice, which must be "auto" on an engine that has no grammars.
func (f *fleet) checkWholeAnswers(t *testing.T, toolChoice string) {
	schema := params{"type": "object", "properties": params{"warm": params{"type": "boolean"}}, "required": []string{"warm"}, "additionalProperties": false}
	strict := toolChoice == "required" // Only then does the schema keep this small model's arguments short.
	function := params{"name": "forecast", "parameters": schema, "strict": strict}
	anthropicChoice := params{"type": map[string]string{"auto": "auto", "required": "any"}[toolChoice]}
	before := f.router.admin.metric(t, "warmgate_errors_total") + f.router.admin.metric(t, "warmgate_retries_total")
	for _, c := range []struct {
		api     api
		changes params
		call    string // what shows a tool call in the reply
	}{
		{chat, nil, ""},
		{chat, params{"n": 2, "temperature": 1}, ""},
		{chat, params{"max_tokens": 1, "logprobs": true, "top_logprobs": 2}, ""},
		{chat, params{"stop": []string{" "}}, ""},
		{chat, params{"max_tokens": 64, "tools": []params{{"type": "function", "function": function}}, "tool_choice": toolChoice}, `"arguments"`},
		{completions, nil, ""},
		{completions, params{"n": 2, "temperature": 1, "prompt": []string{"One, two,", "Red, green,"}}, ""},
		{completions, params{"max_tokens": 1, "echo": true, "logprobs": 1}, ""},
		{responses, nil, ""},
		{responses, params{"max_output_tokens": 64, "tools": []params{{"type": "function", "name": "forecast", "parameters": schema, "strict": strict}}, "tool_choice": toolChoice}, `"arguments"`},
		{messages, nil, ""},
		{messages, params{"stop_sequences": []string{"o"}}, ""},
		{messages, params{"max_tokens": 64, "tools": []params{{"name": "forecast", "input_schema": schema, "strict": strict}}, "tool_choice": anthropicChoice}, `"tool_use"`},
	} {
		for _, form := range forms {
			t.Run(c.api.name+"/"+form.name, func(t *testing.T) {
				r := f.ask(t, c.api, form.stream, c.changes)
				if strict && !strings.Contains(fmt.Sprint(r.body, r.events), c.call) {
					t.Errorf("no tool call in %s %s", r.body, r.events)
				}
			})
		}
	}
	f.router.await(t, time.Minute, func() error {
		if open := f.router.admin.metric(t, "warmgate_in_flight_requests"); open > 0 {
			return fmt.Errorf("%d requests are in flight", open)
		}
		return nil
	})
	if after := f.router.admin.metric(t, "warmgate_errors_total") + f.router.admin.metric(t, "warmgate_retries_total"); after != before {
		t.Errorf("%d failures and retries were counted", after-before)
	}
}

func TestWholeAnswersVLLM(t *testing.T) {
	startFleet(t, vllm.withArgs("--enable-auto-tool-choice", "--tool-call-parser", "hermes")).checkWholeAnswers(t, "required")
}

func TestWholeAnswersLlamaCpp(t *testing.T) {
	startFleet(t, llamacpp).checkWholeAnswers(t, "auto")
}

func TestWholeAnswersSGLang(t *testing.T) {
	f := startFleet(t, sglang.withArgs("--tool-call-parser", "qwen", "--max-running-requests", "1", "--max-queued-requests", "4"))
	f.checkWholeAnswers(t, "auto")

	t.Run("full queue", func(t *testing.T) {
		long := fmt.Sprintf(`{"model":%q,"prompt":"One,","max_tokens":1500,"ignore_eos":true}`, model)
		e := f.engines[0]
		for i := range int64(5) { // One runs and four wait, until the test's context ends.
			go func() { _, _ = e.try(t.Context(), http.MethodPost, "/v1/completions", long) }()
			e.await(t, time.Minute, func() error {
				if held := e.metric(t, sglang.runningMetric) + e.metric(t, "sglang:num_queue_reqs"); held <= i {
					return fmt.Errorf("the engine holds %d requests", held)
				}
				return nil
			})
		}
		for _, a := range apis {
			for _, form := range forms {
				t.Run(a.name+"/"+form.name, func(t *testing.T) {
					says := "queue is full"
					if !form.stream && a.name == messages.name {
						says = "overloaded_error" // SGLang hides its message here.
					}
					expectRaised(t, f.sdk.call(t, f.router.alice, a.method, a.request(form.stream)), http.StatusServiceUnavailable, says)
				})
			}
		}
	})
}
