package sim

import "encoding/json/jsontext"

// callsTool reports whether q's script is the arguments of a call, and runs to its end.
func (q *sequence) callsTool() bool { return q.script.tool != "" && q.finishReason == "stop" }

// asToolCall rewrites a chat's choice as a tool call, if q makes one.
func (q *sequence) asToolCall(choice object) object {
	if !q.callsTool() {
		return choice
	}
	call := object{"id": "call_" + newID(), "type": "function", "function": object{"name": q.script.tool, "arguments": q.text()}}
	return choice.with(object{"finish_reason": "tool_calls", "message": object{"role": "assistant", "content": nil, "tool_calls": []object{call}}})
}

// messageBlock returns the content block of a Messages reply that holds text, which is empty at the start of a stream.
// Arguments that are not JSON are left out.
func (q *sequence) messageBlock(text string) object {
	if !q.callsTool() {
		return object{"type": "text", "text": text}
	}
	input := jsontext.Value(text)
	if !input.IsValid() {
		input = jsontext.Value("{}")
	}
	return object{"type": "tool_use", "id": "call_" + newID(), "name": q.script.tool, "input": input}
}

func (q *sequence) messageDelta(text string) object {
	if !q.callsTool() {
		return object{"type": "text_delta", "text": text}
	}
	return object{"type": "input_json_delta", "partial_json": text}
}

// output returns the one item of a completed response.
func (r response) output() object {
	if r.job.sequences[0].callsTool() {
		return r.callItem("completed")
	}
	return r.item("completed", outputText(r.text))
}

// asMessage returns a completed response as a follow-up inherits it.
func (r response) asMessage() message {
	if q := r.job.sequences[0]; q.callsTool() {
		return message{Role: "assistant", ToolCalls: []tool{{function{Name: q.script.tool, Arguments: r.text}}}}
	}
	return message{Role: "assistant", Content: content{text: r.text}}
}

func (r response) callID() string { return "fc_" + r.job.id }

func (r response) callItem(status string) object {
	return object{
		"id": r.callID(), "type": "function_call", "status": status,
		"call_id": "call_" + r.job.id, "name": r.job.sequences[0].script.tool, "arguments": r.text,
	}
}

// withCall returns the streamer of r's text, or in its place one of r's call if it makes one.
func (x *exchange) withCall(r response, send func(*stream, string, object), text streamer) streamer {
	q := r.job.sequences[0]
	if !q.callsTool() {
		return text
	}
	return streamer{
		begin: text.begin,
		token: func(s *stream, t token) {
			if t.first {
				send(s, "output_item.added", object{"output_index": 0, "item": r.callItem("in_progress")})
			}
			send(s, "function_call_arguments.delta", object{"output_index": 0, "item_id": r.callID(), "delta": t.text})
		},
		end: func(s *stream) {
			done := x.conclude(r)
			send(s, "function_call_arguments.done", object{"output_index": 0, "item_id": r.callID(), "name": q.script.tool, "arguments": done.text})
			send(s, "output_item.done", object{"output_index": 0, "item": done.output()})
			send(s, done.lastEvent(), object{"response": done.body()})
		},
	}
}
