package routing

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/pause"
)

// In a cluster, a follow-up can arrive before the other router has told of its
// response. A request that would be refused therefore looks again for gossipWait.
const gossipWait, gossipPoll = 300 * time.Millisecond, 5 * time.Millisecond

// responseTable remembers which replica has stored each Responses reply, and whose it is.
type responseTable struct {
	mu      sync.Mutex
	byID    lru[string, responseEntry]
	journal ResponseJournal // may be nil
}

// ResponseJournal keeps stored responses for a later router, which is given them with [Router.Apply].
type ResponseJournal interface {
	// Append takes a response that is new or has been used again. It is called under a lock, so it must not wait.
	Append(StoredResponse)
	// Flush returns once all that was appended is safe, or cannot be made so. A client's reply waits for it, under no lock.
	Flush()
}

// SetResponseJournal gives the journal every later change to the stored responses, other routers' included.
func (r *Router) SetResponseJournal(journal ResponseJournal) {
	r.responses.withLock(func() { r.responses.journal = journal })
}

// StoredResponses yields all the responses that are remembered, a few at a time, while requests go on.
func (r *Router) StoredResponses() iter.Seq[[]StoredResponse] {
	return batches(&r.responses.byID, r.responses.withLock, responseEntry.stored)
}

type responseEntry struct {
	url, model, key string
	made            int64 // Unix nanoseconds
	counted         int   // the output tokens of a background response that this router has counted
}

// owner names whose stored responses and sessions a request may use: its key's, or those of one tenant of its key.
// It is saved and sent to other routers, so it must not change between releases. No key's name has a space.
func (r *Request) owner() string {
	if r.Tenant == "" || r.Tenant == r.Key {
		return r.Key
	}
	return r.Key + " " + r.Tenant
}

func (e responseEntry) stored(id string, used int64) StoredResponse {
	return StoredResponse{ID: id, URL: e.url, Model: e.model, Key: e.key, Made: e.made, Used: used}
}

func (t *responseTable) withLock(use func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	use()
}

// add never changes a known entry but for its last use, or to say that it is gone, so a response cannot pass to another key.
// It returns the journal, if there is one.
func (t *responseTable) add(id string, entry responseEntry, used int64) (journal ResponseJournal) {
	t.withLock(func() {
		journal = t.journal
		switch known := t.byID.entries[id]; {
		case known == nil, entry.url == "" && known.value.url != "" && entry.key == known.value.key:
			t.put(id, entry, used)
		case known.used < used:
			t.put(id, known.value, used)
		}
	})
	return journal
}

// put records a use of the entry. The caller holds t.mu.
func (t *responseTable) put(id string, entry responseEntry, used int64) {
	t.byID.put(id, entry, used)
	if t.journal != nil {
		t.journal.Append(entry.stored(id, used))
	}
}

// find counts as a use if the response is the key's own.
func (t *responseTable) find(id, key string, now time.Time) (entry responseEntry, known bool) {
	t.withLock(func() {
		if entry, known = t.byID.get(id); known && entry.key == key {
			t.put(id, entry, now.UnixNano())
		}
	})
	return entry, known
}

// countOutput takes a response's output tokens so far, and returns those that have not been counted before.
func (t *responseTable) countOutput(id string, tokens int) (fresh int) {
	t.withLock(func() {
		if known := t.byID.entries[id]; known != nil {
			fresh = max(tokens-known.value.counted, 0)
			known.value.counted += fresh
		}
	})
	return fresh
}

// StoreResponse notes that the target keeps a response under that id. It must be
// called before the client is sent the id, since a follow-up or a restart may come at once.
func (l *Lease) StoreResponse(id string) { l.recordResponse(id, l.target.Replica.URL) }

// ForgetResponse notes that no replica has a response. The one that began it may have kept a part, which must not pass for the whole.
func (l *Lease) ForgetResponse(id string) { l.recordResponse(id, "") }

func (l *Lease) recordResponse(id, url string) {
	r := l.router
	entry := responseEntry{url: url, model: l.model, key: l.request.owner(), made: r.now().UnixNano()}
	journal := r.responses.add(id, entry, entry.made)
	addToOutbox(&r.outbox, &r.outbox.delta.Responses, entry.stored(id, entry.made))
	if journal != nil {
		journal.Flush()
	}
}

// findResponse takes as long over another key's response as over one that does not exist.
func (r *Router) findResponse(ctx context.Context, id, key string, private bool) (responseEntry, bool) {
	entry, known := r.responses.find(id, key, r.now())
	if !private || known && entry.key == key || r.peers.Load() == 0 {
		return entry, known
	}
	ctx, cancel := context.WithTimeout(ctx, gossipWait)
	defer cancel()
	for (!known || entry.key != key) && ctx.Err() == nil {
		pause.For(ctx, gossipPoll)
		entry, known = r.responses.find(id, key, r.now())
	}
	return entry, known
}
