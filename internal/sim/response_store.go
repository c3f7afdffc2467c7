package sim

import (
	"context"
	"net/http"
	"slices"
	"sync"
)

const maxStoredResponses = 1024

// response is one state of a reply of the Responses API.
type response struct {
	job        *job
	status     string
	text       string    // empty until the job is complete
	history    []message // without the instructions, which a follow-up does not inherit
	previousID string
	store      bool
	background bool
	cancel     context.CancelFunc // set while it runs in the background
}

func (r response) id() string     { return "resp_" + r.job.id }
func (r response) itemID() string { return "msg_" + r.job.id }

// completed returns r as it is once its job is complete.
func (r response) completed() response {
	q := r.job.sequences[0]
	r.status, r.text, r.cancel = "completed", q.text(), nil
	if q.finishReason == "length" {
		r.status = "incomplete"
	}
	r.history = append(slices.Clip(r.history), message{Role: "assistant", Content: content{text: r.text}})
	return r
}

func (r response) body() object {
	body := object{
		"id": r.id(), "object": "response", "created_at": r.job.created, "model": r.job.model,
		"status": r.status, "background": r.background, "previous_response_id": orNull(r.previousID),
		"output": []object{}, "tools": []object{}, "tool_choice": "auto", "parallel_tool_calls": true,
	}.withNulls("usage", "incomplete_details")
	if r.text != "" {
		u := r.job.usage()
		body["output"] = []object{r.item("completed", outputText(r.text))}
		body["usage"] = object{
			"input_tokens": u.prompt, "input_tokens_details": object{"cached_tokens": u.cached},
			"output_tokens": u.output, "output_tokens_details": object{"reasoning_tokens": 0},
			"total_tokens": u.prompt + u.output,
		}
	}
	if r.status == "incomplete" {
		body["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	return body
}

func (r response) item(status string, parts ...object) object {
	return object{"id": r.itemID(), "type": "message", "role": "assistant", "status": status, "content": parts}
}

func outputText(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

// responseStore keeps the latest responses. Its zero value is ready for use.
type responseStore struct {
	mu    sync.Mutex
	byID  map[string]response
	order []string // oldest first
}

// put keeps r, unless its request asked otherwise, and returns it.
func (s *responseStore) put(r response) response {
	if !r.store {
		return r
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID = make(map[string]response)
	}
	old, known := s.byID[r.id()]
	if old.status == "cancelled" { // just as it completed
		return old
	}
	s.byID[r.id()] = r
	if !known {
		s.order = append(s.order, r.id())
	}
	if len(s.order) > maxStoredResponses {
		delete(s.byID, s.order[0])
		s.order = s.order[1:]
	}
	return r
}

func (s *responseStore) get(id string) (response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.find(id)
}

func (s *responseStore) cancel(id string) (response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, err := s.find(id)
	if err != nil {
		return r, err
	}
	if r.cancel == nil {
		return r, badRequest("response_id", "Cannot cancel a synchronous response.")
	}
	r.cancel()
	r.status, r.cancel = "cancelled", nil
	s.byID[id] = r
	return r, nil
}

func (s *responseStore) find(id string) (response, error) {
	r, ok := s.byID[id]
	if !ok {
		return r, newError(http.StatusNotFound, "response_id", "Response with id '%s' not found.", id)
	}
	return r, nil
}
