package dispatch

import (
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/pause"
)

// A follow-up can outrun the news of its response. One that would be refused looks again for this long.
const newsWait, newsLookGap = 300 * time.Millisecond, 5 * time.Millisecond

// storedResponse says where a Responses reply is kept, and whose it is.
type storedResponse struct {
	url, model, key string
	made            int64 // Unix nanoseconds
}

func responseNews(id string, s storedResponse) Response {
	return Response{id, s.url, s.model, s.key, s.made}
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
		t.byID.put(id, stored, stored.made, max(t.limit, 1))
	}
}

func (t *responseTable) find(id []byte) (storedResponse, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	stored, known := t.byID.entries[string(id)]
	return stored, known
}

func (x *Exchange) rememberResponse(id string, now time.Time) {
	stored, d := storedResponse{url: x.main.replica.Root, model: x.Model, key: x.Key, made: now.UnixNano()}, x.d
	d.responses.remember(id, stored)
	post(&d.outbox, &d.outbox.news.Responses, responseNews(id, stored))
}

// findResponse takes as long over another key's response as over one that does not exist.
func (x *Exchange) findResponse(id []byte) (storedResponse, bool) {
	stored, known := x.d.responses.find(id)
	if x.Key == "" || stored.key == x.Key || x.d.fleet.Peers() == 0 {
		return stored, known
	}
	ctx, done := x.waits.context(newsWait)
	defer done()
	for stored.key != x.Key && ctx.Err() == nil {
		pause.For(ctx, newsLookGap)
		stored, known = x.d.responses.find(id)
	}
	return stored, known
}
