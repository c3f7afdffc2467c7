package sim

import (
	"context"
	"slices"
)

// response is one state of a reply of the Responses API.
type response struct {
	id         string
	job        *job
	status     string
	complete   bool // its job is
	limit      int
	history    []message // without the instructions, which a follow-up does not inherit
	previousID string
	store      bool
	background bool
	cancel     context.CancelFunc // set while it runs in the background
}

// completed returns r as it is once its job is complete.
func (r response) completed() response {
	q := r.job.sequences[0]
	r.status, r.complete, r.cancel = "completed", true, nil
	if q.finishReason == "length" {
		r.status = "incomplete"
	}
	r.history = append(slices.Clip(r.history), q.asMessage())
	return r
}

// asMessage returns a complete answer as a follow-up inherits it.
func (q *sequence) asMessage() message {
	m := message{Role: "assistant", Content: content{text: q.text()}}
	for _, call := range q.answer.calls() {
		m.ToolCalls = append(m.ToolCalls, tool{function{Name: call.tool, Arguments: string(call.text)}})
	}
	return m
}

func (r response) body() object {
	body := object{
		"id": r.id, "object": "response", "created_at": r.job.created, "model": r.job.model,
		"status": r.status, "background": r.background, "previous_response_id": orNull(r.previousID),
		"output": []object{}, "tools": []object{}, "tool_choice": "none", "parallel_tool_calls": true,
		"max_output_tokens": r.limit, "service_tier": "auto", "truncation": "disabled",
		"temperature": 0, "top_p": 1, "presence_penalty": 0, "frequency_penalty": 0,
	}.withNulls("usage", "incomplete_details")
	if r.complete {
		var output []object
		for _, part := range r.job.sequences[0].answer.parts {
			output = append(output, doneItem(part))
		}
		body["output"], body["usage"] = output, responsesUsage(r.job.usage())
	}
	if r.status == "incomplete" {
		body["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	return body
}

// lastEvent names the event that ends r's stream. vLLM's is "completed", whatever the status.
func (x *exchange) lastEvent(r response) string {
	if x.isSGLang() {
		return r.status
	}
	return "completed"
}

func responsesUsage(u usage) object {
	input := object{"input_tokens_per_turn": []int{}, "cached_tokens_per_turn": []int{}}
	if !u.hidesCache {
		input["cached_tokens"], input["cache_write_tokens"] = u.cached, u.stored
	}
	return object{
		"input_tokens": u.prompt, "output_tokens": u.output, "total_tokens": u.prompt + u.output,
		"input_tokens_details": input,
		"output_tokens_details": object{
			"reasoning_tokens": u.reasoning, "tool_output_tokens": 0,
			"output_tokens_per_turn": []int{}, "tool_output_tokens_per_turn": []int{},
		},
	}
}

func itemID(p *part) string {
	return map[partKind]string{textPart: "msg_", reasoningPart: "rs_", callPart: "fc_"}[p.kind] + p.id
}

// addedItem returns a part as an output item that has nothing in it yet.
func addedItem(p *part) object {
	item := object{"id": itemID(p), "status": "in_progress"}
	switch p.kind {
	case reasoningPart:
		return item.with(object{"type": "reasoning", "summary": []object{}})
	case callPart:
		return item.with(object{"type": "function_call", "call_id": "call_" + p.id, "name": p.tool, "arguments": ""})
	default:
		return item.with(object{"type": "message", "role": "assistant", "content": []object{}})
	}
}

func doneItem(p *part) object {
	item := addedItem(p).with(object{"status": "completed"})
	if p.kind == callPart {
		return item.with(object{"arguments": string(p.text)})
	}
	return item.with(object{"content": []object{contentPart(p, string(p.text))}})
}

func contentPart(p *part, text string) object {
	if p.kind == reasoningPart {
		return object{"type": "reasoning_text", "text": text}
	}
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}
