//go:build e2e && linux

package e2e

import (
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// A task is a request whose answer is to be broken off. Its fields are a chat's, and are translated for the other APIs.
type task struct {
	name, prompt string
	limit        int
	temperature  float64
	stop         []string
	schema, tool params // JSON schemas, of the answer and of the one tool's arguments
	// again says that the answer cannot be continued from its last word, and is generated again.
	again bool
	// unnumbered says that the engine's Responses events have no indexes, without which the SDK's helper fails.
	unnumbered bool
}

const toolName = "forecast"

// request returns the SDK's strictest method for a stream of that API, and its arguments.
func (k task) request(a api) (method string, p params) {
	turns := []params{{"role": "user", "content": k.prompt}}
	extra := params{"temperature": k.temperature}
	p = params{"model": model, "extra_body": extra}
	add := func(to params, wanted bool, key string, value any) {
		if wanted {
			to[key] = value
		}
	}
	add(extra, k.stop != nil && a.name != messages.name, "stop", k.stop)
	function := params{"name": toolName, "parameters": k.tool}
	format := params{"name": "answer", "schema": k.schema}
	switch a.name {
	case chat.name:
		maps.Copy(p, params{"messages": turns, "max_tokens": k.limit, "stream_options": params{"include_usage": true}})
		add(extra, k.schema != nil, "response_format", params{"type": "json_schema", "json_schema": format})
		add(extra, k.tool != nil, "tools", []params{{"type": "function", "function": function}})
	case completions.name:
		prompt := "<|im_start|>user\n" + k.prompt + "<|im_end|>\n<|im_start|>assistant\n"
		add(extra, k.schema != nil, "response_format", params{"type": "json_schema", "json_schema": format})
		return a.method, a.request(true, p, params{"prompt": prompt, "max_tokens": k.limit}) // The SDK has no helper.
	case responses.name:
		maps.Copy(p, params{"input": k.prompt, "max_output_tokens": k.limit})
		format["type"], function["type"] = "json_schema", "function"
		add(extra, k.schema != nil, "text", params{"format": format})
		add(extra, k.tool != nil, "tools", []params{function})
		if k.unnumbered {
			return a.method, a.request(true, p)
		}
	case messages.name:
		maps.Copy(p, params{"messages": turns, "max_tokens": k.limit})
		add(p, k.stop != nil, "stop_sequences", k.stop)
		add(extra, k.schema != nil, "output_config", params{"format": params{"type": "json_schema", "schema": k.schema}})
		add(extra, k.tool != nil, "tools", []params{{"name": toolName, "input_schema": k.tool}})
	}
	return strings.TrimSuffix(a.method, "create") + "stream", p
}

// A final is what an SDK has made of a stream, less what differs between two answers to one request.
type final struct {
	reasoning, text, calls string
	parts                  string // the types of its content blocks or output items
	ending                 string
	prompt, completion     int64
}

func joined(value gjson.Result, paths ...string) string {
	var all strings.Builder
	for _, path := range paths {
		for _, text := range value.Get(path).Array() {
			if text.Type == gjson.String {
				all.WriteString(text.Str)
			}
		}
	}
	return all.String()
}

func (a api) finalOf(r reply) final {
	used, body := a.usage(r.body.Get("usage")), r.body
	var f final
	switch a.name {
	case chat.name:
		message := body.Get("choices.0.message")
		f = final{
			reasoning: joined(message, "reasoning", "reasoning_content"), text: joined(message, "content"),
			calls: joined(message, "tool_calls.#.function.name", "tool_calls.#.function.arguments"), ending: joined(body, "choices.0.finish_reason"),
		}
	case completions.name:
		used, f.text = a.tokensOf(r), a.textOf(r)
		for _, event := range r.events {
			f.ending += joined(event, "choices.0.finish_reason")
		}
	case responses.name:
		if !body.Exists() {
			body = r.events[len(r.events)-1].Get("response")
			used = a.usage(body.Get("usage"))
		}
		f = final{
			reasoning: joined(body, `output.#(type=="reasoning")#.content.0.text`), text: joined(body, `output.#(type=="message")#.content.0.text`),
			calls: joined(body, "output.#.name", "output.#.arguments"), parts: body.Get("output.#.type").Raw, ending: joined(body, "status", "incomplete_details.reason"),
		}
	case messages.name:
		f = final{
			reasoning: joined(body, "content.#.thinking"), text: joined(body, "content.#.text"),
			calls: joined(body, "content.#.name") + body.Get("content.#.input").Raw, parts: body.Get("content.#.type").Raw, ending: joined(body, "stop_reason"),
		}
	}
	f.prompt, f.completion = used.prompt, used.completion
	return f
}

// generated is all the text in the events of any API.
func generated(events []gjson.Result) string {
	var text strings.Builder
	for _, event := range events {
		text.WriteString(joined(event, "choices.0.text", "choices.0.delta.reasoning", "choices.0.delta.reasoning_content", "choices.0.delta.content",
			"choices.0.delta.tool_calls.#.function.arguments", "delta", "delta.thinking", "delta.text", "delta.partial_json"))
	}
	return text.String()
}

// checkEvents requires what the SDKs do not: one id, one ending, unbroken numbering and a total that adds up.
func checkEvents(t *testing.T, r reply) {
	t.Helper()
	ids, items, endings := map[string]bool{}, map[string]bool{"": true}, 0
	numbered := r.events[0].Get("sequence_number").Exists()
	for i, event := range r.events {
		if id := joined(event, "id", "response.id", "message.id"); id != "" {
			ids[id] = true
		}
		if joined(event, "choices.0.finish_reason", "delta.stop_reason") != "" || event.Get("response.usage").IsObject() {
			endings++
		}
		if numbered && event.Get("sequence_number").Raw != strconv.Itoa(i) {
			t.Errorf("event %d is %s", i, event.Raw)
		}
		if event.Get("type").Str == "response.output_item.added" {
			items[event.Get("item.id").Str] = true
		}
		if !items[joined(event, "item_id", "item.id")] {
			t.Errorf("no item was added for %s", event.Raw)
		}
		for _, usage := range []gjson.Result{event.Get("usage"), event.Get("response.usage")} {
			used := completionUsage(usage).plus(responseUsage(usage))
			if total := usage.Get("total_tokens"); total.Exists() && total.Int() != used.prompt+used.completion || used.cached > used.prompt {
				t.Errorf("usage does not add up: %s", usage.Raw)
			}
		}
	}
	if len(ids) != 1 || endings != 1 {
		t.Errorf("ids %v and %d endings, want one of each", ids, endings)
	}
}

// A heard is an SDK's reply, and the longest that it waited between two events.
type heard struct {
	reply
	gap time.Duration
}

// perform calls onEvent, unless it is nil, with the events so far.
func (s *sdk) perform(t *testing.T, to endpoint, a api, k task, tr *trial, onEvent func([]gjson.Result)) (h heard) {
	t.Helper()
	method, p := k.request(a)
	p["extra_headers"] = params{trialHeader: tr.id}
	s.begin(t, to, method, p)
	var last time.Time
	line := s.read(t)
	for ; s.unread; line = s.read(t) {
		h.events = append(h.events, line.Get("event"))
		if !last.IsZero() {
			h.gap = max(h.gap, time.Since(last))
		}
		last = time.Now()
		if onEvent != nil {
			onEvent(h.events)
		}
	}
	h.status, h.body, h.err = int(line.Get("status").Int()), line.Get("body"), line.Get("error").Str
	return h
}

// closeCall is the most by which the logprobs of two tokens may differ, for rounding to have chosen between them.
const closeCall = 1e-3

// explainDifference requires that two greedy texts part at a token that the engine could hardly tell from the next best.
func explainDifference(t *testing.T, e endpoint, a api, k task, have, want string) {
	t.Helper()
	path, logprobs, choice := chat, params{"logprobs": true, "top_logprobs": 2}, "choices.0.logprobs.content.%d.top_logprobs.#.logprob"
	tokens := "choices.0.logprobs.content.#.token"
	if a.name == completions.name {
		path, logprobs, choice = completions, params{"logprobs": 2}, "choices.0.logprobs.top_logprobs.%d.@values"
		tokens = "choices.0.logprobs.tokens"
	}
	_, p := k.request(path)
	maps.Copy(p, p["extra_body"].(params))
	maps.Copy(p, logprobs)
	for _, key := range []string{"extra_body", "stream", "stream_options"} {
		delete(p, key)
	}
	body := e.postJSON(t, "/v1/"+strings.ReplaceAll(strings.TrimSuffix(path.method, ".create"), ".", "/"), p).ok(t).body
	var text string
	for i, token := range body.Get(tokens).Array() {
		if text += token.Str; strings.HasPrefix(have, text) && strings.HasPrefix(want, text) {
			continue
		}
		best := body.Get(fmt.Sprintf(choice, i)).Array()
		if len(best) == 2 && math.Abs(best[0].Float()-best[1].Float()) < closeCall {
			t.Logf("the texts part at the end of %q, where the two best logprobs are %v", text, best)
			return
		}
		break
	}
	t.Errorf("resumed %q, uninterrupted %q, and rounding does not explain it", have, want)
}
