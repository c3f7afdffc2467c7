// Package fleet keeps the set of replicas: which exist, which are healthy and what each serves.
// It gives the router a new list of endpoints after each change.
package fleet

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/fleet/capacity"
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/metrics"
	"github.com/warmgate/warmgate/proxy/socket"
	"github.com/warmgate/warmgate/routing"
)

// Source says who added a replica. Each source's replicas are kept apart from the others' changes.
type Source string

// The sources.
const (
	FromConfig     Source = "config"
	FromAdmin      Source = "admin"
	FromDNS        Source = "dns"
	FromKubernetes Source = "kubernetes"
)

// Settings say how engines are reached and judged.
type Settings struct {
	Key            string
	TLS            *tls.Config
	ConnectTimeout time.Duration
	HealthInterval time.Duration
	HealthTimeout  time.Duration
	HealthFailures int
	RequirePrefill bool // a decoder never serves for want of a prefill
	Clustered      bool
	Capacity       *capacity.Results // nil for none

	transport *http.Transport
}

// Fleet is safe for concurrent use.
type Fleet struct {
	log     *slog.Logger
	metrics *metrics.Metrics
	watcher *socket.Watcher
	router  *routing.Router
	finder  *modelFinder
	onReady func(context.Context, *Replica, engine.Listing)

	settings       atomic.Pointer[Settings]
	canariesPaused atomic.Bool
	monitors       sync.WaitGroup
	closing        context.Context
	close          context.CancelFunc

	mu       sync.Mutex
	replicas []*Replica // in the order added, those that are leaving included
	edits    editTable  // by name, so that a drain outlasts an edit of its replica
	// listed is what the settings and the look-ups last listed, including the replicas that an operator has removed.
	listed map[Source][]config.Backend
}

// New returns an empty fleet. Call OnReady and Configure before adding replicas.
func New(router *routing.Router, log *slog.Logger, m *metrics.Metrics, watcher *socket.Watcher) *Fleet {
	f := &Fleet{router: router, log: log, metrics: m, watcher: watcher, edits: editTable{bySubject: map[Subject]*editRecord{}}}
	f.listed = map[Source][]config.Backend{}
	f.closing, f.close = context.WithCancel(context.Background())
	f.finder = newModelFinder(f)
	router.SetModelFinder(f.finder)
	f.monitors.Go(f.review)
	return f
}

// OnReady sets the function that is started, on a goroutine of its own, each time that a
// replica becomes healthy or changes its model. Its context ends when that is no longer so.
func (f *Fleet) OnReady(run func(context.Context, *Replica, engine.Listing)) { f.onReady = run }

// Configure replaces the settings.
func (f *Fleet) Configure(s Settings) {
	s.transport = &http.Transport{
		DialContext:            (&net.Dialer{Timeout: s.ConnectTimeout}).DialContext,
		TLSClientConfig:        s.TLS,
		TLSHandshakeTimeout:    s.ConnectTimeout,
		IdleConnTimeout:        4 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}
	f.change(func() {
		if old := f.settings.Swap(&s); old != nil {
			old.transport.CloseIdleConnections()
		}
	})
}

// Settings returns the settings in force.
func (f *Fleet) Settings() *Settings { return f.settings.Load() }

// change edits the fleet and publishes the result. Once it has returned, no request is placed by the earlier state.
func (f *Fleet) change(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
	f.publish()
}

// publish gives the router the replicas as they are now. The caller holds f.mu.
func (f *Fleet) publish() {
	endpoints := make([]routing.Endpoint, len(f.replicas))
	listed := map[string]bool{}
	for i, r := range f.replicas {
		if !r.leaving {
			r.moving = f.edits.moving(r.Name)
			r.renewLimits()
			for _, model := range r.listing.Models {
				listed[model.ID] = true
			}
		}
		endpoints[i] = r.endpoint()
	}
	f.metrics.KeepModels(func(model string) bool { return listed[model] })
	f.router.SetEndpoints(endpoints)
	for _, r := range f.replicas {
		r.renewDrain()
	}
}

// Sync makes backends the replicas of source, apart from those that an operator has removed. Those that stay keep
// their state, load and connections. A backend takes the place of another source's replica of the same name or URL.
func (f *Fleet) Sync(source Source, backends []config.Backend) {
	f.change(func() {
		before := f.listed[source]
		f.listed[source] = slices.Clone(backends)
		f.sync(source, slices.DeleteFunc(slices.Clone(backends), f.edits.removed))
		// A look-up may miss a replica for a moment, and in a cluster other routers may still list it.
		if source == FromConfig && !f.Settings().Clustered {
			f.forgetRemovals(before, backends)
		}
	})
}

func (f *Fleet) sync(source Source, backends []config.Backend) {
	kept := map[*Replica]bool{}
	var added []config.Backend
	for _, backend := range backends {
		if r := f.find(backend.Name); r != nil && r.sameEngineAs(backend) {
			r.weight, r.terminating, r.notServing = backend.Weight, backend.Terminating, backend.NotServing
			r.source = source
			kept[r] = true
		} else {
			added = append(added, backend)
		}
	}
	var gone []*Replica
	for _, r := range f.replicas {
		if !kept[r] && !r.leaving && (r.source == source || slices.ContainsFunc(added, r.clashesWith)) {
			f.remove(r)
			gone = append(gone, r)
		}
	}
	for _, backend := range added {
		f.add(backend, source, gone)
	}
	for _, r := range gone {
		// In a cluster the drain stays: other routers may still list the replica.
		if !f.Settings().Clustered && f.find(r.Name) == nil {
			f.edits.setDrain(r.Name, false)
		}
		f.revokeAdditionsOf(r)
	}
}

// Close stops the health checks and closes the idle connections.
func (f *Fleet) Close() {
	f.close()
	f.monitors.Wait()
	if s := f.settings.Load(); s != nil {
		s.transport.CloseIdleConnections()
	}
}

func (f *Fleet) find(name string) *Replica {
	return f.first(func(r *Replica) bool { return r.Name == name })
}

func (f *Fleet) clashing(backend config.Backend) *Replica {
	return f.first(func(r *Replica) bool { return r.clashesWith(backend) })
}

func (f *Fleet) first(match func(*Replica) bool) *Replica {
	for _, r := range f.replicas {
		if !r.leaving && match(r) {
			return r
		}
	}
	return nil
}

// add starts a replica. If it replaces one of those just gone, it takes over that one's models and drain.
func (f *Fleet) add(backend config.Backend, source Source, gone []*Replica) {
	r := newReplica(f, backend, source)
	for _, old := range gone {
		if old.clashesWith(backend) {
			r.listing = old.listing // Until it is checked, those models are unavailable rather than not found.
			// A pod that is given a drained one's address is another engine.
			if source == FromConfig && f.edits.drained(old.Name) {
				f.edits.setDrain(r.Name, true)
			}
		}
	}
	r.life, r.stopChecks = context.WithCancel(f.closing)
	f.replicas = append(f.replicas, r)
	f.log.Info("replica added", "replica", r.Name, "url", r.URL(), "role", r.Role, "source", source)
	f.monitors.Go(func() {
		r.monitor(r.life)
		f.retire(r)
	})
}

func (f *Fleet) remove(r *Replica) {
	r.leaving = true
	r.stopChecks()
}

// retire waits for a removed replica's last request, from any router, then lets go of all that it held.
func (f *Fleet) retire(r *Replica) {
	defer r.origin.Pool.Close()
	f.change(func() {}) // After this its load can only fall.
	poll := pause.Backoff{Min: time.Millisecond, Max: 50 * time.Millisecond}
	for {
		work := r.Routed.Work()
		if work.InFlight+work.PeerInFlight == 0 || !poll.Wait(f.closing) {
			break
		}
	}
	f.change(func() {
		f.replicas = slices.DeleteFunc(f.replicas, func(other *Replica) bool { return other == r })
		if !slices.ContainsFunc(f.replicas, func(other *Replica) bool { return other.Name == r.Name }) {
			f.metrics.Forget(r.Name)
		}
		if r.leaving {
			f.log.Info("replica removed", "replica", r.Name)
		}
	})
}
