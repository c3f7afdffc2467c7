package resume

import (
	"strings"
)

// textEvents has, for the start of each type of event that carries text, its kind and the member of its ".done" event that has all the text.
var textEvents = map[string]struct {
	kind   kind
	member string
}{
	"response.reasoning_text":          {reasoning, "text"},
	"response.reasoning_summary_text":  {reasoning, "text"},
	"response.output_text":             {content, "text"},
	"response.function_call_arguments": {arguments, "arguments"},
	"response.custom_tool_call_input":  {arguments, "input"},
}

// itemEvents has the usual start of the text events' type for each type of item.
var itemEvents = map[string]string{
	"reasoning": "response.reasoning_text", "message": "response.output_text",
	"function_call": "response.function_call_arguments", "custom_tool_call": "response.custom_tool_call_input",
}

const (
	contentPart = "response.content_part"
	summaryPart = "response.reasoning_summary_part"
)

// responsesFormat is a stream of the Responses API. This file reads it, and responses_writer.go writes it.
type responsesFormat struct {
	response raw // as it was created
	sequence int // of the next event
	output   []raw
	item     *item // the open one, or nil
	calls    int

	// These are a chat's, until its last event has come.
	finish string
	usage  raw
	out    []byte
}

// item is an output item with one text.
type item struct {
	added              raw
	events             string // a key of textEvents
	text               strings.Builder
	part               raw    // nil until one has been added
	partEvents         string // contentPart or summaryPart
	textDone, partDone bool
}

func (it *item) kind() kind { return textEvents[it.events].kind }

func (r *responsesFormat) read(event raw) (u update, err error) {
	eventType := event.get("type").text()
	if number := event.get("sequence_number"); number != nil {
		r.sequence = number.count() + 1
	}
	switch response := event.get("response"); eventType {
	case "keepalive", "ping":
	case "response.created", "response.queued", "response.in_progress":
		r.response = r.response.or(response)
	case "response.completed", "response.incomplete":
		u = update{finish: eventType, usage: response.get("usage"), last: true}
	case "response.output_item.added":
		return r.openItem(event.get("item"))
	default:
		return r.readInItem(eventType, event)
	}
	return u, nil
}

func (r *responsesFormat) openItem(added raw) (u update, err error) {
	events := itemEvents[added.get("type").text()]
	if events == "" || r.item != nil || r.response == nil {
		return u, errUnknownPart
	}
	r.item = &item{added: added, events: events}
	if r.item.kind() == arguments {
		if added.get(textEvents[events].member).isSet() {
			return u, errUnknownPart
		}
		u.pieces = []piece{{kind: arguments, call: r.calls, opens: &call{added.get("call_id").text(), added.get("name").text(), added}}}
		r.calls++
	}
	return u, nil
}

func (r *responsesFormat) readInItem(eventType string, event raw) (u update, err error) {
	it, dot := r.item, strings.LastIndexByte(eventType, '.')
	if it == nil || dot < 0 {
		return u, errUnknownPart
	}
	events, step := eventType[:dot], eventType[dot+1:]
	isPart := events == contentPart || events == summaryPart || events == "response.reasoning_part"
	names, isText := textEvents[events]
	switch {
	case eventType == "response.output_item.done":
		r.output, r.item = append(r.output, event.get("item")), nil
	case isPart && step == "added" && it.part == nil && event.get("part") != nil && event.get("part")[0] == '{':
		it.part, it.partEvents = event.get("part"), events
		if events == summaryPart {
			it.events = "response.reasoning_summary_text"
		}
	case isPart && step == "done":
		it.partDone = true
	case !isText || names.kind != it.kind() || it.text.Len() > 0 && events != it.events:
		return u, errUnknownPart
	case step == "delta":
		text := event.get("delta").text()
		it.events = events
		it.text.WriteString(text)
		if text != "" {
			u.pieces = []piece{{kind: names.kind, text: text}}
		}
		if text != "" && names.kind == arguments {
			u.pieces[0].call = r.calls - 1
		}
	default:
		it.textDone = true
		if whole := event.get(names.member); whole != nil && whole.text() != it.text.String() {
			return u, unfaithful("an item's text is not that of its deltas")
		}
	}
	return u, nil
}
