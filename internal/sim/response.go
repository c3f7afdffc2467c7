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
	text       string    // empty until the job is complete
	history    []message // without the instructions, which a follow-up does not inherit
	previousID string
	store      bool
	background bool
	cancel     context.CancelFunc // set while it runs in the background
}

func (r response) itemID() string { return "msg_" + r.job.id }

// completed returns r as it is once its job is complete.
func (r response) completed() response {
	q := r.job.sequences[0]
	r.status, r.text, r.cancel = "completed", q.text(), nil
	if q.finishReason == "length" {
		r.status = "incomplete"
	}
	r.history = append(slices.Clip(r.history), r.asMessage())
	return r
}

func (r response) body() object {
	body := object{
		"id": r.id, "object": "response", "created_at": r.job.created, "model": r.job.model,
		"status": r.status, "background": r.background, "previous_response_id": orNull(r.previousID),
		"output": []object{}, "tools": []object{}, "tool_choice": "none", "parallel_tool_calls": true,
		"max_output_tokens": r.job.sequences[0].outputTokens, "service_tier": "auto", "truncation": "disabled",
		"temperature": 0, "top_p": 1, "presence_penalty": 0, "frequency_penalty": 0,
	}.withNulls("usage", "incomplete_details")
	if r.text != "" {
		body["output"] = []object{r.output()}
		body["usage"] = responsesUsage(r.job.usage())
	}
	if r.status == "incomplete" {
		body["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	return body
}

// lastEvent names the event that ends r's stream. vLLM's is "completed", whatever the status.
func (r response) lastEvent() string {
	if r.status == "failed" {
		return "failed"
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
			"reasoning_tokens": 0, "tool_output_tokens": 0,
			"output_tokens_per_turn": []int{}, "tool_output_tokens_per_turn": []int{},
		},
	}
}

func (r response) item(status string, parts ...object) object {
	return object{"id": r.itemID(), "type": "message", "role": "assistant", "status": status, "content": parts}
}

func outputText(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}
