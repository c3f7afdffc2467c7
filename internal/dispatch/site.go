package dispatch

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/kvcache"
	"github.com/warmgate/warmgate/routing/prompt"
)

// Bounds of the text remembered for one rank, in tokens. Within them it follows the engine's own cache.
const (
	defaultCapacity = 1 << 20
	minCapacity     = 1 << 14
	maxCapacity     = 1 << 26
)

// Site is a replica as cache-aware routing sees it: a cache for each data-parallel rank.
type Site struct {
	replica *fleet.Replica
	kind    inference.Engine
	targets []*target
	opened  bool // its shape is the engine's own, not a guess
	trust   atomic.Pointer[Trust]
	// slowUntil is when its tokenize route, having been slow or failed, is next asked.
	slowUntil atomic.Pointer[time.Time]
}

// Trust says whether a site may be routed to exactly.
type Trust struct {
	// Encoder gives the engine's own tokens. If it is nil, Fallback says why in a fixed word.
	Encoder  prompt.Encoder
	Fallback string
	// Dialect is equal for encoders that give equal tokens, so that a request is tokenized once.
	Dialect string
	// ReportsHits says that the engine counts cached tokens, so that a reply without the count means 0.
	ReportsHits bool
	Witness     Witness
}

// Witness is told how exact routing fares on one site. Its methods must not block.
type Witness interface {
	Compare(Outcome)
	EncodeFailed(error)
}

// Outcome sets a prediction beside the engine's own counts.
type Outcome struct {
	Index          *kvcache.Index
	Prompt, Cached int // predicted; Prompt is 0 if only its start was known
	Usage          inference.Usage
	Evicted        int // blocks, since the prediction
}

// target is one rank of a site.
type target struct {
	site       *Site
	rank       int
	capacity   int
	index      *kvcache.Index
	placements atomic.Pointer[kvcache.Placements]

	// Guarded by Dispatcher.mu.
	load     int
	active   int
	backlog  routing.Backlog
	peers    RankLoad  // of all other routers
	starting []*survey // the latest requests that await their first byte: events may not show them yet
}

// OpenSite replaces what is known of a replica's caches with empty ones of the given shape.
func (d *Dispatcher) OpenSite(replica *fleet.Replica, kind inference.Engine, cache engine.Cache) *Site {
	s := newSite(replica, kind, cache)
	s.opened = true
	if _, replaced := d.sites.Swap(replica, s); !replaced {
		d.forgetWith(replica)
	}
	d.early.warm(s)
	return s
}

// knownSite is nil for a replica whose caches have not counted yet.
func (d *Dispatcher) knownSite(replica *fleet.Replica) *Site {
	s, _ := d.sites.Load(replica)
	site, _ := s.(*Site)
	return site
}

func (d *Dispatcher) knownTargets(replica *fleet.Replica) []*target {
	if site := d.knownSite(replica); site != nil {
		return site.targets
	}
	return nil
}

func (d *Dispatcher) siteOf(replica *fleet.Replica) *Site {
	s, known := d.sites.Load(replica)
	if !known {
		if s, known = d.sites.LoadOrStore(replica, newSite(replica, inference.Generic, engine.Cache{})); !known {
			d.forgetWith(replica)
		}
	}
	return s.(*Site)
}

func (d *Dispatcher) forgetWith(replica *fleet.Replica) {
	context.AfterFunc(replica.Life(), func() { d.sites.Delete(replica) })
}

func newSite(replica *fleet.Replica, kind inference.Engine, cache engine.Cache) *Site {
	s := &Site{replica: replica, kind: kind}
	for rank := range max(cache.Ranks, 1) {
		s.targets = append(s.targets, &target{site: s, rank: rank, capacity: cache.Tokens, index: kvcache.NewIndex()})
	}
	s.SetTrust(Trust{Fallback: "attesting"})
	s.ForgetPlacements()
	return s
}

// target is nil for a rank that the site lacks.
func (s *Site) target(rank int) *target {
	if rank < 0 || rank >= len(s.targets) {
		return nil
	}
	return s.targets[rank]
}

func (t *target) place() Place { return Place{t.site.replica.Root, t.rank} }

// Indexes returns each rank's index, for a feed to write.
func (s *Site) Indexes() []*kvcache.Index {
	indexes := make([]*kvcache.Index, len(s.targets))
	for rank, t := range s.targets {
		indexes[rank] = t.index
	}
	return indexes
}

// SetTrust takes effect for the next request.
func (s *Site) SetTrust(trust Trust) { s.trust.Store(&trust) }

// ForgetPlacements forgets which text was sent here, as after the engine's restart.
func (s *Site) ForgetPlacements() {
	for _, t := range s.targets {
		tokens := min(max(cmp.Or(t.capacity, defaultCapacity), minCapacity), maxCapacity)
		t.placements.Store(kvcache.NewPlacements(tokens / prompt.ChunkTokens))
	}
}
