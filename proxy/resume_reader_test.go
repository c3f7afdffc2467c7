package proxy_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// answerPart is a stretch of text or reasoning, or one call. In Messages it is a block, and in Responses an item.
type answerPart struct{ kind, tool, text string }

// streamedAnswer is what a strict client makes of a stream.
type streamedAnswer struct {
	parts          []answerPart
	finish         string // with the stop string, if the API tells it
	prompt, output int64  // tokens
	reasoning      int64  // tokens, if the API tells them
	ended, failed  bool   // by the API's last event, and by an error event
	unsigned       bool   // a thinking block has no signature
	problems       []string

	identity string   // the members that every event repeats
	ids      []string // of calls and items
	open     bool     // the last part has not been closed
	signed   bool     // the last part has its signature
	stage    string   // the last event of the open item
	items    []string // as their done events had them
	events   int
}

// readStream reads the whole events of a body. The rest is a problem unless the connection broke.
func readStream(path, body string, broke bool) *streamedAnswer {
	a := &streamedAnswer{}
	events := strings.Split(body, "\n\n")
	a.require(broke || events[len(events)-1] == "", "the body ends inside an event")
	for _, event := range events[:len(events)-1] {
		if strings.HasPrefix(event, ":") {
			continue
		}
		name, data, found := strings.Cut(event, "data: ")
		e := gjson.Parse(data)
		isError := e.Get("error").IsObject() || e.Get("type").Str == "error" || e.Get("type").Str == "response.failed"
		a.require(!a.ended || isError || a.failed, "an event follows the last: %s", event)
		switch {
		case data == "[DONE]":
			a.ended = true
		case !found || !gjson.Valid(data) || strings.Contains(data, "\n"):
			a.require(false, "a garbled event: %q", event)
		case isError:
			a.failed = true
		case a.failed:
			a.require(e.Get("type").Str == "message_stop", "the answer goes on after an error: %s", event)
		case path == messagesPath || path == responsesPath:
			a.require(name == "event: "+e.Get("type").Str+"\n", "an event is misnamed: %q", event)
			if path == messagesPath {
				a.readMessages(e)
			} else {
				a.readResponses(e)
			}
		default:
			a.readChunk(e)
		}
		a.events++
	}
	return a
}

func (a *streamedAnswer) require(holds bool, format string, args ...any) {
	if !holds {
		a.problems = append(a.problems, fmt.Sprintf(format, args...))
	}
}

func (a *streamedAnswer) identify(identity string) {
	a.require(a.identity == "" || a.identity == identity, "%s became %s", a.identity, identity)
	a.identity = identity
}

func (a *streamedAnswer) newID(id string) {
	a.require(id != "" && !slices.Contains(a.ids, id), "the id %q is empty or used twice", id)
	a.ids = append(a.ids, id)
}

func (a *streamedAnswer) last() *answerPart {
	if len(a.parts) == 0 {
		return &answerPart{}
	}
	return &a.parts[len(a.parts)-1]
}

func (a *streamedAnswer) extend(kind, text string) {
	if text != "" && a.last().kind != kind {
		a.parts = append(a.parts, answerPart{kind: kind})
	}
	a.last().text += text
}

// readChunk reads an event of a chat or a completion.
func (a *streamedAnswer) readChunk(e gjson.Result) {
	a.identify(e.Get("[id,created,model,object]").Raw)
	a.require(!strings.Contains(e.Raw, "token_ids"), "token ids that nobody asked for: %s", e.Raw)
	if usage := e.Get("usage"); usage.IsObject() {
		a.require(a.finish != "" && a.prompt == 0, "usage comes early or twice: %s", e.Raw)
		a.readUsage(usage, "prompt_tokens", "completion_tokens", "prompt_tokens_details")
		a.reasoning = usage.Get("reasoning_tokens").Int()
	}
	for _, choice := range e.Get("choices").Array() {
		a.require(a.finish == "" && choice.Get("index").Raw == "0", "a choice that is finished or unknown: %s", e.Raw)
		a.require(choice.Get("delta.role").Exists() == (a.events == 0 && choice.Get("delta").Exists()), "the role is not in the first event alone: %s", e.Raw)
		a.extend("reasoning", choice.Get("delta.reasoning").Str+choice.Get("delta.reasoning_content").Str)
		a.extend("text", choice.Get("delta.content").Str+choice.Get("text").Str)
		for _, call := range choice.Get("delta.tool_calls").Array() {
			if id := call.Get("id"); id.Exists() {
				a.newID(id.Str)
				a.parts = append(a.parts, answerPart{kind: "call"})
			}
			a.require(int(call.Get("index").Int()) == len(a.ids)-1 && a.last().kind == "call", "a call is out of turn: %s", e.Raw)
			a.last().tool += call.Get("function.name").Str
			a.last().text += call.Get("function.arguments").Str
		}
		a.finish = choice.Get("finish_reason").Str + choice.Get("stop_reason").Str + choice.Get("matched_stop").Str
	}
}

func (a *streamedAnswer) readUsage(usage gjson.Result, prompt, output, details string) {
	a.prompt, a.output = usage.Get(prompt).Int(), usage.Get(output).Int()
	a.require(usage.Get("total_tokens").Int() == a.prompt+a.output, "the usage does not add up: %s", usage.Raw)
	cached := usage.Get(details + ".cached_tokens").Int()
	stored := usage.Get(details+".created_cache_tokens").Int() + usage.Get(details+".cache_write_tokens").Int()
	a.require(min(cached, stored) >= 0 && cached+stored <= a.prompt, "the cache's tokens are not among the prompt's: %s", usage.Raw)
}

func (a *streamedAnswer) readMessages(e gjson.Result) {
	kind := e.Get("type").Str
	if kind == "ping" {
		return
	}
	a.require((kind == "message_start") == (a.identity == ""), "message_start is not first and only: %s", e.Raw)
	if strings.HasPrefix(kind, "content_block_") {
		opens := kind == "content_block_start"
		if opens {
			kinds := map[string]string{"text": "text", "thinking": "reasoning", "tool_use": "call"}
			a.parts = append(a.parts, answerPart{kind: kinds[e.Get("content_block.type").Str], tool: e.Get("content_block.name").Str})
			a.signed = false
		}
		a.require(a.open != opens && a.finish == "" && int(e.Get("index").Int()) == len(a.parts)-1, "a block's event is out of turn: %s", e.Raw)
		a.open = kind != "content_block_stop"
	}
	switch delta, usage := e.Get("delta"), e.Get("usage"); kind {
	case "message_start":
		a.identify(e.Get("message.id").Raw)
	case "content_block_start":
		if a.last().kind == "call" {
			a.newID(e.Get("content_block.id").Str)
		}
	case "content_block_delta":
		kinds := map[string]string{"text_delta": "text", "thinking_delta": "reasoning", "signature_delta": "reasoning", "input_json_delta": "call"}
		a.require(kinds[delta.Get("type").Str] == a.last().kind && !a.signed, "a delta does not fit its block: %s", e.Raw)
		a.last().text += delta.Get("text").Str + delta.Get("thinking").Str + delta.Get("partial_json").Str
		a.signed = delta.Get("signature").Str != ""
	case "content_block_stop":
		a.unsigned = a.unsigned || a.last().kind == "reasoning" && !a.signed
	case "message_delta":
		a.require(!a.open && a.prompt == 0, "message_delta comes early or twice: %s", e.Raw)
		a.finish, a.output = delta.Get("stop_reason").Str+delta.Get("stop_sequence").Str, usage.Get("output_tokens").Int()
		for _, count := range usage.Get("[input_tokens,cache_read_input_tokens,cache_creation_input_tokens]").Array() {
			a.require(count.Int() >= 0, "a count is negative: %s", usage.Raw)
			a.prompt += count.Int()
		}
	case "message_stop":
		a.ended = true
	}
}

// itemStages lists the events that may come before each event of an item.
var itemStages = map[string][]string{
	"output_item.added":             {"", "output_item.done"},
	"content_part.added":            {"output_item.added"},
	"output_text.delta":             {"content_part.added", "output_text.delta"},
	"output_text.done":              {"output_text.delta"},
	"reasoning_text.delta":          {"content_part.added", "reasoning_text.delta"},
	"reasoning_text.done":           {"reasoning_text.delta"},
	"content_part.done":             {"output_text.done", "reasoning_text.done"},
	"function_call_arguments.delta": {"output_item.added", "function_call_arguments.delta"},
	"function_call_arguments.done":  {"output_item.added", "function_call_arguments.delta"},
	"output_item.done":              {"content_part.done", "function_call_arguments.done"},
}

func (a *streamedAnswer) readResponses(e gjson.Result) {
	kind := strings.TrimPrefix(e.Get("type").Str, "response.")
	a.require(int(e.Get("sequence_number").Int()) == a.events, "event %d has another number: %s", a.events, e.Raw)
	a.require((kind == "created") == (a.events == 0) && (kind == "in_progress") == (a.events == 1), "a response opens wrongly: %s", e.Raw)
	if response := e.Get("response"); response.Exists() {
		a.identify(response.Get("[id,created_at,model,max_output_tokens]").Raw)
		if a.events > 1 {
			a.readLastResponse(kind, response)
		}
		return
	}
	a.require(slices.Contains(itemStages[kind], a.stage), "%s follows %s", kind, a.stage)
	a.stage = kind
	item := e.Get("item")
	identity := e.Get("item_id").Str + item.Get("id").Str
	if kind == "output_item.added" {
		kinds := map[string]string{"message": "text", "reasoning": "reasoning", "function_call": "call"}
		a.parts = append(a.parts, answerPart{kind: kinds[item.Get("type").Str], tool: item.Get("name").Str})
		a.newID(item.Get("call_id").Str + identity)
	}
	if len(a.ids) == 0 {
		return
	}
	id := a.ids[len(a.ids)-1]
	a.require(identity != "" && strings.HasSuffix(id, identity) && int(e.Get("output_index").Int()) == len(a.parts)-1, "an event is not of the open item: %s", e.Raw)
	a.last().text += e.Get("delta").Str
	if strings.HasSuffix(kind, ".done") {
		told := e.Get("text").Str + e.Get("arguments").Str + e.Get("part.text").Str + item.Get("arguments").Str + item.Get("content.0.text").Str
		a.require(told == a.last().text, "the deltas were %q, but: %s", a.last().text, e.Raw)
	}
	if kind == "output_item.done" {
		a.require(item.Get("call_id").Str+identity == id && item.Get("name").Str == a.last().tool, "an item has changed: %s", e.Raw)
		a.items = append(a.items, summarizeItem(item))
	}
}

func (a *streamedAnswer) readLastResponse(kind string, response gjson.Result) {
	var items []string
	for _, item := range response.Get("output").Array() {
		items = append(items, summarizeItem(item))
	}
	a.require(slices.Equal(items, a.items) && len(items) == len(a.parts), "the items were %q, but the response has %q", a.items, items)
	a.require(kind == "completed" || kind == response.Get("status").Str, "response.%s has the status %s", kind, response.Get("status"))
	a.ended, a.finish = true, response.Get("status").Str+" "+response.Get("incomplete_details.reason").Str
	a.readUsage(response.Get("usage"), "input_tokens", "output_tokens", "input_tokens_details")
	a.reasoning = response.Get("usage.output_tokens_details.reasoning_tokens").Int()
}

func summarizeItem(item gjson.Result) string {
	return fmt.Sprint(item.Get("[id,type,status,call_id,name,arguments,content.#.type,content.#.text]").Value())
}

// result is what must be the same however an answer was served.
func (a *streamedAnswer) result() string {
	return fmt.Sprintf("%q, finish %q, tokens: %d prompt, %d output, %d reasoning", a.parts, a.finish, a.prompt, a.output, a.reasoning)
}

// outline is what samples of one request have in common: all but their words.
func (a *streamedAnswer) outline() string {
	outline := *a
	outline.parts = slices.Clone(a.parts)
	for i, p := range outline.parts {
		if p.kind != "call" {
			outline.parts[i].text = ""
		}
	}
	return outline.result()
}

// transcript is the answer as one text, of which that of a broken stream must be a prefix.
func (a *streamedAnswer) transcript() string {
	var text strings.Builder
	for _, p := range a.parts {
		text.WriteString("<" + p.kind + ">")
		if p.kind == "call" {
			text.WriteString(p.tool + " ")
		}
		text.WriteString(p.text)
	}
	return text.String()
}
