package fleet

import (
	"context"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/fleet/capacity"
	"github.com/warmgate/warmgate/proxy/upstream"
	"github.com/warmgate/warmgate/routing"
)

// Replica is one engine. Its exported fields never change.
type Replica struct {
	config.Backend // Its Weight, Terminating and NotServing are the first ones, and not kept up to date.
	// Routed is the same engine as the router knows it, with its load and its cache.
	Routed *routing.Replica

	fleet      *Fleet
	origin     *upstream.Origin
	added      time.Time
	life       context.Context // ends when the replica is removed
	stopChecks context.CancelFunc
	onReadyMu  sync.Mutex // held by the OnReady function, so that two calls never overlap
	checkNow   chan struct{}
	noHandoff  atomic.Bool // its last reply as a prefill had no handoff parameters

	// The rest is guarded by fleet.mu.
	source      Source
	weight      float64
	terminating bool
	notServing  bool
	draining    bool
	moving      bool // by an operator's order, which a removal does not end
	leaving     bool
	listing     engine.Listing
	version     string
	info        *routing.EngineInfo
	unfit       string          // why it cannot play its role
	settings    engine.Settings // nil until there are capacity results to match it with
	limits      *capacity.Limits
	health
}

func newReplica(f *Fleet, backend config.Backend, source Source) *Replica {
	firstCheck := make(chan struct{})
	r := &Replica{
		Backend: backend, Routed: f.router.NewReplica(backend.Name, backend.URL()),
		fleet: f, source: source, weight: backend.Weight, terminating: backend.Terminating, notServing: backend.NotServing, added: time.Now(),
		origin:   upstream.NewOrigin(&url.URL{Scheme: backend.Scheme, Host: backend.Host}, backend.Via, f.watcher),
		checkNow: make(chan struct{}, 1),
		state:    Starting, reason: "not checked yet", since: time.Now(), stopOnReady: func() {}, firstCheck: firstCheck, nextCheck: firstCheck,
	}
	r.origin.Prefix = backend.Prefix
	r.Routed.Role = routing.Role(backend.Role)
	r.Routed.Monitor = r
	r.Routed.Transport = r.origin
	return r
}

// Client makes control requests to r, with the settings in force.
func (r *Replica) Client() engine.Client {
	s := r.fleet.Settings()
	return engine.Client{Root: r.URL(), Via: r.Via, Key: s.Key, Transport: s.transport}
}

func (r *Replica) sameEngineAs(backend config.Backend) bool {
	backend.Weight, backend.Terminating, backend.NotServing = r.Weight, r.Terminating, r.NotServing
	return r.Backend == backend
}

func (r *Replica) clashesWith(backend config.Backend) bool {
	return r.Name == backend.Name || r.Routed.URL == backend.URL()
}
