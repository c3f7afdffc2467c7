//go:build e2e && linux

package e2e

import (
	"maps"
	"strings"

	"github.com/tidwall/gjson"
)

// An api is one way to generate text: how to ask, and where the answer is.
// text and delta are gjson paths into a whole reply and into one event.
type api struct {
	name, method string
	params       params // a short greedy request
	streamParams params // what a stream needs besides, to end with usage
	text, delta  string
	usage        func(gjson.Result) tokens
}

const question = "Name three colours of the rainbow."

var conversation = []params{{"role": "user", "content": question}}

var (
	chat = api{
		name: "chat", method: "chat.completions.create",
		params:       params{"model": model, "messages": conversation, "temperature": 0, "max_tokens": 8},
		streamParams: params{"stream_options": params{"include_usage": true}},
		text:         "choices.0.message.content", delta: "choices.0.delta.content",
		usage: completionUsage,
	}
	completions = api{
		name: "completions", method: "completions.create",
		params:       params{"model": model, "prompt": "The capital of France is", "temperature": 0, "max_tokens": 8},
		streamParams: params{"stream_options": params{"include_usage": true}},
		text:         "choices.0.text", delta: "choices.0.text",
		usage: completionUsage,
	}
	responses = api{
		name: "responses", method: "responses.create",
		params: params{"model": model, "input": question, "temperature": 0, "max_output_tokens": 8},
		text:   "output.0.content.0.text", delta: "delta",
		usage: responseUsage,
	}
	messages = api{
		name: "messages", method: "messages.create",
		params: params{"model": model, "messages": conversation, "max_tokens": 8, "extra_body": params{"temperature": 0}},
		text:   "content.0.text", delta: "delta.text",
		usage: messageUsage,
	}
	apis = []api{chat, completions, responses, messages}
)

func (a api) request(stream bool, changes ...params) params {
	p := maps.Clone(a.params)
	if stream {
		p["stream"] = true
		maps.Copy(p, a.streamParams)
	}
	for _, change := range changes {
		maps.Copy(p, change)
	}
	return p
}

func (a api) textOf(r reply) string {
	var text strings.Builder
	text.WriteString(r.body.Get(a.text).String())
	for _, event := range r.events {
		text.WriteString(event.Get(a.delta).String())
	}
	return text.String()
}

// tokensOf reads a reply's usage. A stream may spread it over several events,
// each figure a running total.
func (a api) tokensOf(r reply) tokens {
	most := a.usage(r.body.Get("usage"))
	for _, event := range r.events {
		for _, path := range []string{"usage", "response.usage", "message.usage"} {
			next := a.usage(event.Get(path))
			most = tokens{max(most.prompt, next.prompt), max(most.completion, next.completion), max(most.cached, next.cached)}
		}
	}
	return most
}

// tokens counts as OpenAI does: cached is a part of prompt.
type tokens struct{ prompt, completion, cached int64 }

func (a tokens) plus(b tokens) tokens {
	return tokens{a.prompt + b.prompt, a.completion + b.completion, a.cached + b.cached}
}

func completionUsage(u gjson.Result) tokens {
	return tokens{u.Get("prompt_tokens").Int(), u.Get("completion_tokens").Int(), u.Get("prompt_tokens_details.cached_tokens").Int()}
}

func responseUsage(u gjson.Result) tokens {
	return tokens{u.Get("input_tokens").Int(), u.Get("output_tokens").Int(), u.Get("input_tokens_details.cached_tokens").Int()}
}

// In the Messages API, input_tokens leaves out what the cache read or wrote.
func messageUsage(u gjson.Result) tokens {
	cached := u.Get("cache_read_input_tokens").Int()
	prompt := u.Get("input_tokens").Int() + u.Get("cache_creation_input_tokens").Int() + cached
	return tokens{prompt, u.Get("output_tokens").Int(), cached}
}

// forms names the two ways to get an answer, by the value of "stream".
var forms = []struct {
	name   string
	stream bool
}{{"json", false}, {"stream", true}}
