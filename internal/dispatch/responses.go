package dispatch

import (
	"sync"
)

// storedResponse says where a Responses reply is kept, and whose it is.
type storedResponse struct {
	url, model, key string
}

// responseTable remembers the most recent stored responses.
type responseTable struct {
	limit int

	mu   sync.RWMutex
	byID recent[string, storedResponse]
}

// remember never changes an entry, so a response cannot pass to another key.
func (t *responseTable) remember(id string, stored storedResponse) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.byID.entries[id]; !known {
		t.byID.put(id, stored, max(t.limit, 1))
	}
}

func (t *responseTable) find(id []byte) (storedResponse, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	stored, known := t.byID.entries[string(id)]
	return stored, known
}
