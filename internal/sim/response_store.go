package sim

import (
	"net/http"
	"sync"
)

const (
	maxStoredResponses = 1024
	maxResponseID      = 256
)

// responseStore keeps the latest responses. Its zero value is ready for use.
type responseStore struct {
	mu   sync.Mutex
	byID map[string]response
	ids  []string // oldest first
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
	old, known := s.byID[r.id]
	if old.job == r.job && old.status == "cancelled" { // The response was cancelled just as it completed.
		return old
	}
	s.byID[r.id] = r
	if !known {
		s.ids = append(s.ids, r.id)
	}
	if len(s.ids) > maxStoredResponses {
		delete(s.byID, s.ids[0])
		s.ids = s.ids[1:]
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
		return r, storeError(http.StatusBadRequest, "Cannot cancel a synchronous response.")
	}
	r.cancel()
	r.status, r.cancel = "cancelled", nil
	s.byID[id] = r
	return r, nil
}

func (s *responseStore) find(id string) (response, error) {
	r, ok := s.byID[id]
	if !ok {
		return r, storeError(http.StatusNotFound, "Response with id '"+id+"' not found.")
	}
	return r, nil
}

func storeError(status int, message string) *apiError {
	return &apiError{status: status, kind: "invalid_request_error", param: "response_id", message: message}
}
