package sim

import "slices"

func (x *exchange) reasoningMember() string {
	if x.isSGLang() {
		return "reasoning_content"
	}
	return "reasoning"
}

// chatMessage returns the whole answer of a chat's choice.
func (x *exchange) chatMessage(q *sequence) object {
	message := object{"role": "assistant", "content": q.text()}
	if reasoning := q.answer.joined(reasoningPart); reasoning != "" {
		message[x.reasoningMember()] = reasoning
	}
	var calls []object
	for _, call := range q.answer.calls() {
		calls = append(calls, chatCall(call, string(call.text)))
	}
	if calls != nil {
		message.with(object{"content": orNull(q.text()), "tool_calls": calls})
	}
	return object{"message": message}
}

func chatCall(call *part, arguments string) object {
	return object{"id": "call_" + call.id, "type": "function", "function": object{"name": call.tool, "arguments": arguments}}
}

// chatDeltas returns what a token adds to a chat. SGLang has an event for each part that grows. vLLM has one for them
// all, and one with empty content while its detokenizer holds text back.
func (x *exchange) chatDeltas(q *sequence, t token) []object {
	var pieces []object
	var members object
	for _, d := range t.deltas {
		if members == nil || x.isSGLang() {
			members = object{}
			pieces = append(pieces, object{"delta": members})
		}
		switch d.kind {
		case textPart:
			members["content"] = d.added
		case reasoningPart:
			members[x.reasoningMember()] = d.added
		case callPart:
			calls, _ := members["tool_calls"].([]object)
			members["tool_calls"] = append(calls, callDelta(q, d))
		}
	}
	if t.text == "" && !x.isSGLang() && q.answer.in == textPart {
		return []object{{"delta": object{"content": ""}}}
	}
	return pieces
}

func callDelta(q *sequence, d delta) object {
	index := object{"index": slices.Index(q.answer.calls(), d.part)}
	if d.opens {
		return chatCall(d.part, d.added).with(index)
	}
	return index.with(object{"function": object{"arguments": d.added}})
}
