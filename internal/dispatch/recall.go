package dispatch

import (
	"iter"
	"sync"
	"time"
)

const (
	// lockedItems bounds the work for other routers that a request can find in its way.
	lockedItems = 256
	pageSize    = 1 << 20

	// A memory waits for its replica's first check for at most earlyLife, and they take at most maxEarly bytes.
	earlyLife = time.Minute
	maxEarly  = 128 << 20
)

// Recall returns all that another router may have missed, in pages of about a MiB.
func (d *Dispatcher) Recall() iter.Seq[News] {
	return func(yield func(News) bool) {
		var page News
		size := 0
		for some := range d.recallAll {
			page.Memories = append(page.Memories, some.Memories...)
			page.Sessions = append(page.Sessions, some.Sessions...)
			page.Responses = append(page.Responses, some.Responses...)
			size += some.Size()
			if size >= pageSize {
				if !yield(page) {
					return
				}
				page, size = News{}, 0
			}
		}
		if size > 0 {
			yield(page)
		}
	}
}

// recallAll begins with responses, which requests fail without.
func (d *Dispatcher) recallAll(yield func(News) bool) {
	for some := range scan(&d.responses.byID, d.responses.mu.RLocker(), lockedItems, responseNews) {
		if !yield(News{Responses: some}) {
			return
		}
	}
	for some := range scan(&d.sessions.recent, &d.mu, lockedItems, sessionNews) {
		if !yield(News{Sessions: some}) {
			return
		}
	}
	for _, r := range d.fleet.Replicas() {
		for _, t := range d.knownTargets(r) {
			for part := range t.placements.Load().Parts() {
				if !yield(News{Memories: []Memory{{t.place(), part}}}) {
					return
				}
			}
		}
	}
}

// earlyMemories are those that came before their site was opened, as they do when a router starts.
type earlyMemories struct {
	mu    sync.Mutex
	byURL map[string][]Memory
	size  int
	since time.Time
}

func (d *Dispatcher) learnMemory(m Memory) {
	e := &d.early
	e.mu.Lock()
	defer e.mu.Unlock()
	if site := d.knownSite(d.fleet.View().At(m.Place.URL)); site != nil {
		site.merge(m)
		if site.opened {
			return
		}
	}
	if e.byURL == nil {
		e.byURL, e.since = map[string][]Memory{}, time.Now()
	}
	if e.size+len(m.Part.Entries) <= maxEarly {
		e.size += len(m.Part.Entries)
		e.byURL[m.Place.URL] = append(e.byURL[m.Place.URL], m)
	}
}

// warm gives a site that has just been opened the memories that waited for it.
func (e *earlyMemories) warm(site *Site) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, m := range e.byURL[site.replica.Root] {
		site.merge(m)
		e.size -= len(m.Part.Entries)
	}
	delete(e.byURL, site.replica.Root)
}

func (e *earlyMemories) expire() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.byURL) == 0 || time.Since(e.since) > earlyLife {
		e.byURL, e.size = nil, 0
	}
}

func (s *Site) merge(m Memory) {
	if t := s.target(m.Place.Rank); t != nil {
		t.placements.Load().Merge(m.Part)
	}
}
