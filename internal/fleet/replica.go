package fleet

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/fleet/capacity"
	"github.com/warmgate/warmgate/proxy/upstream"
)

// Replica is one engine. Its exported fields never change.
type Replica struct {
	config.Backend        // Its Weight and Terminating are the first ones; a View has the current.
	ID             int    // small, and unique among the replicas that exist now
	Root           string // its URL
	Pool           *upstream.Pool

	fleet      *Fleet
	added      time.Time
	life       context.Context
	stopChecks context.CancelFunc
	spell      sync.Mutex // held by the OnReady function, so that two never overlap
	checkNow   chan struct{}
	idle       chan struct{}

	inFlight atomic.Int64
	leaving  atomic.Bool
	lent     atomic.Int64
	passive
	pairHealth
	elsewhere

	// Guarded by fleet.mu.
	source      Source
	weight      float64
	terminating bool
	draining    bool
	listing     engine.Listing
	version     string
	facts       *Facts
	settings    engine.Settings // nil until there are results to match it with
	limits      *capacity.Limits
	health
}

func newReplica(f *Fleet, backend config.Backend, source Source, id int) *Replica {
	firstCheck := make(chan struct{})
	return &Replica{
		Backend: backend, ID: id, Root: backend.URL(), Pool: upstream.NewPool(cmp.Or(backend.Via, backend.Host), f.watcher),
		fleet: f, source: source, weight: backend.Weight, terminating: backend.Terminating, added: time.Now(),
		checkNow: make(chan struct{}, 1), idle: make(chan struct{}, 1),
		state: Starting, reason: "not checked yet", since: time.Now(), endSpell: func() {}, firstCheck: firstCheck, nextCheck: firstCheck,
	}
}

// Life returns a context that ends when r is removed.
func (r *Replica) Life() context.Context { return r.life }

// Client makes control requests to r, with the settings in force.
func (r *Replica) Client() engine.Client {
	s := r.fleet.Settings()
	return engine.Client{Root: r.Root, Via: r.Via, Key: s.Key, Transport: s.transport}
}

// InFlight is the number of requests that r is serving.
func (r *Replica) InFlight() int { return int(r.inFlight.Load()) }

// Acquire counts a request against r until Release.
func (r *Replica) Acquire() { r.inFlight.Add(1) }

// Release ends an Acquire.
func (r *Replica) Release() {
	if r.inFlight.Add(-1) == 0 && r.leaving.Load() {
		signal(r.idle)
	}
}

func (r *Replica) sameEngineAs(backend config.Backend) bool {
	backend.Weight, backend.Terminating = r.Weight, r.Terminating
	return r.Backend == backend
}

func (r *Replica) clashesWith(backend config.Backend) bool {
	return r.Name == backend.Name || r.Root == backend.URL()
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
