package dispatch

import (
	"slices"
	"sync"
	"sync/atomic"
	"unique"

	"github.com/warmgate/warmgate/routing/kvcache"
)

// Bounds of what gathers between two calls of TakeNews.
const (
	maxNewChunks = 1 << 16 // 16 MiB of prompts
	maxNewItems  = 1 << 12 // of each sort
)

// News is what a router has come to know that others cannot see. Routers send it to one another.
// Learning it twice, or in any order, does no harm.
type News struct {
	Prompts   []Prompt
	Sessions  []Session
	Responses []Response
	Memories  []Memory // only from Recall
}

// Place is one rank of a replica.
type Place struct {
	URL  string
	Rank int
}

// Prompt is the hashes of a text that was sent to a place.
type Prompt struct {
	Place Place
	Chain []uint64
}

// Session says where a session has moved to, and when, in Unix nanoseconds.
type Session struct {
	Key   uint64
	Place Place
	Moved int64
}

// Response says where a stored response is, and the name of the key that owns it.
type Response struct {
	ID, URL, Model, Key string
	Made                int64
}

// Memory is some of all that was sent to a place.
type Memory struct {
	Place Place
	Part  kvcache.PlacementsPart
}

// Size is roughly the bytes that n takes to send. It is 0 for no news.
func (n *News) Size() (size int) {
	for _, p := range n.Prompts {
		size += 8 + len(p.Place.URL) + 9*len(p.Chain)
	}
	for _, s := range n.Sessions {
		size += 28 + len(s.Place.URL)
	}
	for _, r := range n.Responses {
		size += 22 + len(r.ID) + len(r.URL) + len(r.Model) + len(r.Key)
	}
	for _, m := range n.Memories {
		size += 16 + len(m.Place.URL) + len(m.Part.Entries)
	}
	return size
}

// outbox gathers news. Until it is opened, it costs a request one atomic load.
type outbox struct {
	open atomic.Bool

	mu      sync.Mutex
	news    News
	chunks  int
	dropped int
}

func post[T any](o *outbox, list *[]T, item T) {
	if !o.open.Load() {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(*list) < maxNewItems {
		*list = append(*list, item)
	} else {
		o.dropped++
	}
}

func (o *outbox) postPrompt(place Place, chain []uint64) {
	if !o.open.Load() || len(chain) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.chunks+len(chain) > maxNewChunks || len(o.news.Prompts) == maxNewItems {
		o.dropped++
		return
	}
	o.chunks += len(chain)
	o.news.Prompts = append(o.news.Prompts, Prompt{place, slices.Clone(chain)})
}

// TakeNews returns what has gathered since the last call, and how many items found no room.
// Nothing gathers before the first.
func (d *Dispatcher) TakeNews() (news News, dropped int) {
	d.early.expire()
	o := &d.outbox
	o.open.Store(true)
	o.mu.Lock()
	defer o.mu.Unlock()
	news, dropped = o.news, o.dropped
	o.news, o.chunks, o.dropped = News{}, 0, 0
	return news, dropped
}

// Learn takes another router's news.
func (d *Dispatcher) Learn(news News) {
	for _, r := range news.Responses {
		d.responses.remember(r.ID, storedResponse{url: intern(r.URL), model: intern(r.Model), key: intern(r.Key), made: r.Made})
	}
	for some := range slices.Chunk(news.Sessions, lockedItems) {
		d.mu.Lock()
		for _, s := range some {
			s.Place.URL = intern(s.Place.URL)
			d.sessions.learn(s)
		}
		d.mu.Unlock()
	}
	if !d.settings.Load().cachesCount() {
		return
	}
	for _, p := range news.Prompts {
		if r := d.fleet.View().At(p.Place.URL); r != nil {
			if t := d.siteOf(r).target(p.Place.Rank); t != nil {
				t.placements.Load().Remember(p.Chain)
			}
		}
	}
	for _, m := range news.Memories {
		d.learnMemory(m)
	}
}

// intern keeps half a million entries from each holding a copy of a few strings.
func intern(text string) string { return unique.Make(text).Value() }
