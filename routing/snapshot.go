package routing

import (
	"iter"
	"sync"
	"time"
)

const (
	pageSize = 1 << 20

	// Sketches that arrive before their replica's cache is opened are kept for earlyLife, up to maxEarly bytes.
	earlyLife = time.Minute
	maxEarly  = 128 << 20
)

// Snapshot returns all that another router may have missed, in pages of about a MiB.
func (r *Router) Snapshot() iter.Seq[Delta] {
	return func(yield func(Delta) bool) {
		var page Delta
		size := 0
		for piece := range r.snapshotPieces {
			page.Sketches = append(page.Sketches, piece.Sketches...)
			page.Sessions = append(page.Sessions, piece.Sessions...)
			page.Responses = append(page.Responses, piece.Responses...)
			page.Tenants = append(page.Tenants, piece.Tenants...)
			size += piece.Size()
			if size < pageSize {
				continue
			}
			if !yield(page) {
				return
			}
			page, size = Delta{}, 0
		}
		if size > 0 {
			yield(page)
		}
	}
}

// snapshotPieces begins with the stored responses, since requests fail without them.
func (r *Router) snapshotPieces(yield func(Delta) bool) {
	for batch := range r.StoredResponses() {
		if !yield(Delta{Responses: batch}) {
			return
		}
	}
	for batch := range r.ledger.Snapshot(r.uptime) {
		if !yield(Delta{Tenants: batch}) {
			return
		}
	}
	for batch := range batches(&r.sessions.lru, r.withLock, sessionEntry.move) {
		if !yield(Delta{Sessions: batch}) {
			return
		}
	}
	for _, e := range r.view.Load().endpoints {
		for _, rank := range e.Replica.ranks() {
			for part := range rank.sketches.Load().Parts() {
				if !yield(Delta{Sketches: []RankSketches{{rank.id(), part}}}) {
					return
				}
			}
		}
	}
}

// earlySketches holds the sketches of replicas whose caches are not open yet.
// A router that starts gets its peers' snapshots before it has checked its replicas.
type earlySketches struct {
	mu    sync.Mutex
	byURL map[string][]RankSketches
	size  int
	since time.Time
}

func (r *Router) applySketches(p RankSketches) {
	e := &r.earlyParts
	e.mu.Lock()
	defer e.mu.Unlock()
	if replica := r.view.Load().byURL[p.Of.URL]; replica != nil {
		if cache := replica.cache.Load(); cache != nil {
			cache.merge(p)
			if cache.opened {
				return
			}
		}
	}
	if e.byURL == nil {
		e.byURL = map[string][]RankSketches{}
		e.since = r.now()
	}
	if e.size+len(p.Part.Entries) <= maxEarly {
		e.size += len(p.Part.Entries)
		e.byURL[p.Of.URL] = append(e.byURL[p.Of.URL], p)
	}
}

// mergeInto gives a cache that has just been opened the sketches that waited for it.
func (e *earlySketches) mergeInto(cache *ReplicaCache) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.byURL[cache.replica.URL] {
		cache.merge(p)
		e.size -= len(p.Part.Entries)
	}
	delete(e.byURL, cache.replica.URL)
}

func (e *earlySketches) expire(now time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.byURL) == 0 || now.Sub(e.since) > earlyLife {
		e.byURL, e.size = nil, 0
	}
}

func (c *ReplicaCache) merge(p RankSketches) {
	if rank := c.rank(p.Of.Rank); rank != nil {
		rank.sketches.Load().Merge(p.Part)
	}
}
