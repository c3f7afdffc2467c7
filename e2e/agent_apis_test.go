//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// agentTemplate shows the model all that an agent sends, most of which SmolLM2's own template ignores.
const agentTemplate = `{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}` +
	`{% for message in messages %}<|im_start|>{{ message.role }}{{ message.tool_call_id or '' }}
{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}{{ message.content or '' }}` +
	`{% for call in message.tool_calls or [] %}{{ call.id }} {{ call.function.name }}{{ call.function.arguments | tojson }}{% endfor %}<|im_end|>{% endfor %}` +
	`{% if add_generation_prompt %}<|im_start|>assistant{% if reasoning_effort is defined and reasoning_effort %} {{ reasoning_effort }}{% endif %}` +
	`{% if enable_thinking is defined and enable_thinking is false %}<think></think>{% endif %}{% endif %}`

var agentAPIs = []api{chat, messages, responses}

func tokenizerForAgents(t *testing.T) (dir, template string) {
	dir, template = tokenizerWithTools(t)
	must(t, os.WriteFile(template, []byte(agentTemplate), 0o600))
	return dir, template
}

func TestAgentAPIsVLLM(t *testing.T) {
	buildWarmgate(t)
	tokenizer, template := tokenizerForAgents(t)
	spec := vllm.withArgs("--chat-template", template, "--enable-auto-tool-choice", "--tool-call-parser", "hermes")
	checkAgentAPIs(t, tokenizer, startEngines(t, spec.withArgs("--enable-scale-out"), spec), "render", "tokenize")
}

func TestAgentAPIsSGLang(t *testing.T) {
	buildWarmgate(t)
	tokenizer, template := tokenizerForAgents(t)
	// With no reasoning parser, the second replica drops thinking blocks, and so makes other prompts than the first.
	spec := sglang.withArgs("--chat-template", template)
	checkAgentAPIs(t, tokenizer, startEngines(t, spec.withArgs("--reasoning-parser", "qwen3"), spec), "tokenize", "tokenize")
}

// checkAgentAPIs is given the route by which each engine tells tokens.
func checkAgentAPIs(t *testing.T, tokenizer string, engines []*engine, routes ...string) {
	t.Run("concurrent", func(t *testing.T) {
		// A stream that is kept alive while it waits has its head sent early, without the prediction.
		r := startAgentRouter(t, engines, "local", "--tokenizer", tokenizer, "--queue-timeout", "5m", "--keep-alive", "0")
		t.Run("with room", func(t *testing.T) { playAgents(t, r, 2, 2, 0.9) })
		t.Run("with evictions", func(t *testing.T) { playAgents(t, r, 1, 5, 0.5) })
		for _, e := range engines {
			if cache := r.status(t, e).Get("cache"); cache.Get("drifts").Int() > 0 || cache.Get("removed_blocks").Int() == 0 {
				t.Errorf("want evictions and no drift on %s, have %s", e.name, cache.Raw)
			}
		}
	})
	t.Run("shapes", func(t *testing.T) {
		var replicas sync.WaitGroup
		for i, e := range engines {
			replicas.Go(func() {
				t.Run(e.name+" local", func(t *testing.T) { checkShapes(t, e, "local", "--tokenizer", tokenizer) })
				t.Run(e.name+" "+routes[i], func(t *testing.T) { checkShapes(t, e, routes[i]) })
			})
		}
		replicas.Wait()
	})
}

func startAgentRouter(t *testing.T, engines []*engine, source string, flags ...string) *router {
	t.Helper()
	r := startRouter(t, engines, flags...)
	r.awaitExact(t, engines...)
	for _, e := range engines {
		cache := r.status(t, e).Get("cache")
		for _, a := range agentAPIs {
			if cache.Get("apis."+a.name+".tokens").String() != source {
				t.Fatalf("want %s's tokens for %s from %q, have %s", e.name, a.name, source, cache.Raw)
			}
		}
	}
	return r
}

// post sends a request of an API by plain HTTP, streamed or not.
func (r *router) post(t *testing.T, a api, request any) (got turn, answer reply) {
	t.Helper()
	body, err := json.Marshal(request)
	must(t, err)
	answer = r.alice.fetch(t, http.MethodPost, "/v1/"+strings.ReplaceAll(strings.TrimSuffix(a.method, ".create"), ".", "/"), string(body))
	if gjson.GetBytes(body, "stream").Bool() && answer.status == http.StatusOK {
		for line := range strings.Lines(answer.body.Raw) {
			if data, ok := strings.CutPrefix(line, "data: "); ok {
				answer.events = append(answer.events, gjson.Parse(data))
			}
		}
		answer.body = gjson.Result{}
	}
	got = turn{
		tokens: a.tokensOf(answer), id: answer.header.Get("X-Warmgate-Request-Id"), replica: answer.replica,
		route: answer.header.Get("X-Warmgate-Route"), predicted: answer.header.Get("X-Warmgate-Cached-Tokens"),
	}
	return got, answer
}

// checkShapes sends twice each request that the tests of routing/prompt convert. The second is predicted rightly only
// if every block has the engine's own tokens.
func checkShapes(t *testing.T, e *engine, source string, flags ...string) {
	r := startAgentRouter(t, []*engine{e}, source, flags...)
	text, err := os.ReadFile(filepath.Join("..", "routing", "prompt", "testdata", "conversions", "requests.json"))
	must(t, err)
	var requests map[string]map[string]json.RawMessage
	must(t, json.Unmarshal(text, &requests))
	exact := 0
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		a, limit := messages, "max_tokens"
		if requests[name]["input"] != nil {
			a, limit = responses, "max_output_tokens"
		}
		request := params{"model": model, limit: 1}
		for key, value := range requests[name] {
			request[key] = value
		}
		if strings.Contains(name, "image") {
			continue // The model takes none.
		}
		got, answer := r.post(t, a, request)
		if answer.status != http.StatusOK {
			t.Logf("%s: the engine answered %d: %.150s", name, answer.status, answer.body.Raw)
			continue
		}
		if got.route != "exact" && source == "tokenize" && request["tool_choice"] != nil && e.spec.kind == "vllm" {
			continue // vLLM's tokenize route takes no tool_choice.
		}
		r.awaitEvents(t, e)
		got, _ = r.post(t, a, request)
		counted := r.admin.fetch(t, http.MethodGet, "/api/v1/requests/"+got.id, "").ok(t).body.Get("predicted_prompt_tokens").Int()
		if got.route != "exact" || counted != got.prompt || got.predicted != strconv.FormatInt(got.cached, 10) {
			t.Errorf("%s: the router counted %d tokens, and the request went as %+v", name, counted, got)
			continue
		}
		exact++
	}
	t.Logf("%d of %d requests were predicted exactly", exact, len(requests))
	if exact < len(requests)*2/3 {
		t.Error("want at least two thirds of them served")
	}
}

const agentTurns = 4

// playAgents runs waves of sessions at once, that many on each API, so that all three meet the same load.
func playAgents(t *testing.T, r *router, waves, sessions int, leastEqual float64) {
	runs := make([]concurrentRun, len(agentAPIs))
	var mu sync.Mutex
	for wave := range waves {
		var agents sync.WaitGroup
		for n := range sessions * len(agentAPIs) {
			agents.Go(func() {
				i := n % len(agentAPIs)
				t.Run(fmt.Sprint(agentAPIs[i].name, " ", wave, ".", n/len(agentAPIs)), func(t *testing.T) {
					s := agentSession{api: agentAPIs[i], dialogue: newDialogue(uint64(wave*sessions + n/len(agentAPIs)))}
					for step := range agentTurns {
						got, answer := r.post(t, s.api, s.next(step))
						answer.ok(t)
						mu.Lock()
						runs[i].add(t, got)
						mu.Unlock()
					}
				})
			})
		}
		agents.Wait()
	}
	for i, run := range runs {
		total := waves * sessions * agentTurns
		t.Logf("%s: %d of %d predictions equal the engine's count; %d too high, %d too low; off by %.1f%% of prompt tokens; hit rate %.1f%%", agentAPIs[i].name,
			run.equal, total, run.tooHigh, run.tooLow, 100*float64(run.tokensOff)/float64(run.used.prompt), 100*run.used.hitRate())
		if float64(run.equal) < leastEqual*float64(total) || run.used.cached == 0 {
			t.Errorf("want hits on %s, and at least %.0f%% of its predictions equal", agentAPIs[i].name, 100*leastEqual)
		}
	}
}

// An agentSession grows by a tool call and its result on each turn. The small model cannot call tools, so the calls are made up.
type agentSession struct {
	*dialogue
	api     api
	history []params
}

// next returns the request of a turn. Every second one is streamed.
func (s *agentSession) next(step int) params {
	system, schema := s.messages[0]["content"], params{"type": "object"}
	id, thought, result := fmt.Sprint("c", step), s.words(3), s.words(10+s.random.IntN(20))
	var fields params
	var added []params
	switch s.api.name {
	case messages.name:
		fields = params{"system": []params{{"type": "text", "text": system}}, "tools": []params{{"name": "read", "description": "Reads.", "input_schema": schema}}}
		added = []params{
			{"role": "assistant", "content": []params{{"type": "thinking", "thinking": thought}, {"type": "tool_use", "id": id, "name": "read", "input": params{"n": step}}}},
			{"role": "user", "content": []params{{"type": "tool_result", "tool_use_id": id, "content": result}}},
		}
	case responses.name:
		fields = params{"instructions": system, "store": false, "tools": []params{{"type": "function", "name": "read", "description": "Reads.", "parameters": schema}}}
		added = []params{
			{"type": "reasoning", "summary": []params{}, "content": []params{{"type": "reasoning_text", "text": thought}}},
			{"type": "function_call", "call_id": id, "name": "read", "arguments": fmt.Sprintf(`{"n":%d}`, step)},
			{"type": "function_call_output", "call_id": id, "output": result},
		}
	default:
		fields = params{"tools": []params{{"type": "function", "function": params{"name": "read", "description": "Reads.", "parameters": schema}}}}
		call := params{"id": id, "type": "function", "function": params{"name": "read", "arguments": fmt.Sprintf(`{"n":%d}`, step)}}
		added = []params{{"role": "assistant", "reasoning_content": thought, "tool_calls": []params{call}}, {"role": "tool", "tool_call_id": id, "content": result}}
	}
	if step == 0 {
		added = []params{{"role": "user", "content": result}}
	}
	s.history = append(s.history, added...)
	switch s.api.name {
	case responses.name:
		fields["input"], fields["max_output_tokens"] = s.history, 2
	case messages.name:
		fields["messages"], fields["max_tokens"] = s.history, 2
	default:
		fields["messages"], fields["max_tokens"] = slices.Concat(s.messages, s.history), 2
	}
	return s.api.request(step%2 == 1, fields)
}
