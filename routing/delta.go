package routing

import (
	"slices"
	"sync"
	"sync/atomic"
	"unique"

	"github.com/warmgate/warmgate/routing/kvcache"
	"github.com/warmgate/warmgate/routing/tenant"
)

// These bound what gathers between two calls of TakeDelta.
const (
	maxDeltaChunks = 1 << 16 // 16 MiB of prompts
	maxDeltaItems  = 1 << 12 // in each list
)

// lockedItems bounds the work for other routers that is done in one hold of a lock.
const lockedItems = 256

// Delta is what one router knows that the others in its cluster cannot see for themselves.
// Applying a delta twice, or deltas in any order, does no harm.
type Delta struct {
	Prompts   []SentPrompt
	Sessions  []SessionMove
	Responses []StoredResponse
	Tenants   []tenant.Report
	Turns     []TurnOutline  // never in a snapshot
	Sketches  []RankSketches // only in a snapshot
}

// RankID names one data-parallel rank of a replica, on every router alike.
type RankID struct {
	URL  string
	Rank int
}

// SentPrompt is the sketch of a prompt that was sent to a rank.
type SentPrompt struct {
	To    RankID
	Chain []uint64
}

// SessionMove says where a session has moved to and when, and when it was last used, in Unix nanoseconds.
type SessionMove struct {
	Key         uint64
	To          RankID
	Moved, Used int64
}

// StoredResponse says which replica has stored a response, and names its owner: a key, or one tenant of a key.
type StoredResponse struct {
	ID, URL, Model, Key string
	Made, Used          int64 // Unix nanoseconds
}

// RankSketches is a part of the text that prefix routing remembers for a rank.
type RankSketches struct {
	Of   RankID
	Part kvcache.SketchPart
}

// Size is roughly the bytes that d takes to send. It is 0 for an empty delta.
func (d *Delta) Size() (size int) {
	for _, p := range d.Prompts {
		size += 8 + len(p.To.URL) + 9*len(p.Chain)
	}
	for _, s := range d.Sessions {
		size += 37 + len(s.To.URL)
	}
	for _, r := range d.Responses {
		size += 31 + len(r.ID) + len(r.URL) + len(r.Model) + len(r.Key)
	}
	for _, t := range d.Tenants {
		size += 16 + len(t.Tenant) + 32*len(t.Slots)
	}
	for _, t := range d.Turns {
		size += 32 + len(t.Model) + len(t.On.URL) + 9*len(t.Keys)
	}
	for _, p := range d.Sketches {
		size += 16 + len(p.Of.URL) + len(p.Part.Entries)
	}
	return size
}

// outbox gathers the next delta. Until the first is taken, it costs a request one atomic load.
type outbox struct {
	open atomic.Bool

	mu      sync.Mutex
	delta   Delta
	chunks  int
	dropped int
}

func addToOutbox[T any](o *outbox, list *[]T, item T) {
	if !o.open.Load() {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(*list) < maxDeltaItems {
		*list = append(*list, item)
	} else {
		o.dropped++
	}
}

func (o *outbox) addPrompt(to RankID, chain []uint64) {
	if !o.open.Load() || len(chain) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.chunks+len(chain) > maxDeltaChunks || len(o.delta.Prompts) == maxDeltaItems {
		o.dropped++
		return
	}
	o.chunks += len(chain)
	o.delta.Prompts = append(o.delta.Prompts, SentPrompt{to, slices.Clone(chain)})
}

// TakeDelta returns what has changed since the last call, and how many items found no room.
// Nothing is gathered before the first call.
func (r *Router) TakeDelta() (delta Delta, dropped int) {
	r.earlyParts.expire(r.now())
	o := &r.outbox
	o.open.Store(true)
	r.withLock(func() { r.announceTurns(r.now()) })
	tenants := r.ledger.TakeReports(r.uptime())
	o.mu.Lock()
	defer o.mu.Unlock()
	delta, dropped = o.delta, o.dropped
	delta.Tenants = tenants
	o.delta = Delta{}
	o.chunks, o.dropped = 0, 0
	return delta, dropped
}

// Apply takes another router's delta, a page of its snapshot, or responses from a [ResponseJournal].
func (r *Router) Apply(delta Delta) {
	for _, s := range delta.Responses {
		r.responses.add(s.ID, responseEntry{url: intern(s.URL), model: intern(s.Model), key: intern(s.Key), made: s.Made}, max(s.Made, s.Used))
	}
	for _, report := range delta.Tenants {
		r.ledger.Apply(r.Tenants(), report, r.uptime())
	}
	for moves := range slices.Chunk(delta.Sessions, lockedItems) {
		r.withLock(func() {
			for _, move := range moves {
				move.To.URL = intern(move.To.URL)
				r.sessions.apply(move)
			}
		})
	}
	if !r.settings.Load().routesByCache() {
		return
	}
	for _, t := range delta.Turns {
		r.withLock(func() { r.applyTurn(t, r.now()) })
	}
	for _, p := range delta.Prompts {
		replica := r.view.Load().byURL[p.To.URL]
		if replica == nil {
			continue
		}
		if rank := replica.cacheOrDefault().rank(p.To.Rank); rank != nil {
			rank.sketches.Load().Remember(p.Chain)
		}
	}
	for _, p := range delta.Sketches {
		r.applySketches(p)
	}
}

// intern keeps half a million entries from each holding a copy of the same few strings.
func intern(text string) string { return unique.Make(text).Value() }
