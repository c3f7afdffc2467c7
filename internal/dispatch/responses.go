package dispatch

import "sync"

// storedResponse says where a Responses reply is kept, and whose it is.
type storedResponse struct {
	url, model, key string
}

// responseTable remembers the most recent stored responses.
type responseTable struct {
	mu    sync.RWMutex
	byID  map[string]storedResponse
	order []string // a ring, once it has reached limit
	next  int
	limit int
}

func newResponseTable(limit int) *responseTable {
	return &responseTable{byID: map[string]storedResponse{}, limit: max(limit, 1)}
}

// remember never changes an entry, so a response cannot pass to another key.
func (t *responseTable) remember(id string, stored storedResponse) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.byID[id]; known {
		return
	}
	t.byID[id] = stored
	if len(t.order) < t.limit {
		t.order = append(t.order, id)
		return
	}
	delete(t.byID, t.order[t.next])
	t.order[t.next], t.next = id, (t.next+1)%t.limit
}

func (t *responseTable) find(id []byte) (storedResponse, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	stored, known := t.byID[string(id)]
	return stored, known
}
