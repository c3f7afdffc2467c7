// Package discovery finds replicas in DNS and in Kubernetes, and keeps the fleet in step with them.
package discovery

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
)

// Fleet takes the replicas that are found.
type Fleet interface {
	Sync(source fleet.Source, backends []config.Backend)
}

// Settings say what to look up, and where.
type Settings struct {
	Lookups     []config.Lookup
	Static      []config.Backend // these win over what is found
	DNSInterval time.Duration
	Kubernetes  *Kubernetes // nil unless a look-up needs it
}

// NewSettings takes the look-ups of cfg, and reads the credentials that they need.
func NewSettings(cfg config.Config) (s Settings, err error) {
	s = Settings{Lookups: cfg.Lookups, Static: cfg.Backends, DNSInterval: cfg.DNSInterval}
	if slices.ContainsFunc(cfg.Lookups, func(l config.Lookup) bool { return l.Method == config.Kubernetes }) {
		s.Kubernetes, err = openKubernetes(cfg.Kubeconfig)
	}
	return s, err
}

// Discoverer follows look-ups, each on a goroutine of its own. With none, it runs nothing.
type Discoverer struct {
	fleet     Fleet
	log       *slog.Logger
	resolver  *net.Resolver
	followers sync.WaitGroup

	mu       sync.Mutex
	settings Settings
	lookups  []*lookup // oldest first, so that a new one takes nothing from the others
	replaced []*lookup // removed, but in force until the new ones have answered
	synced   map[fleet.Source][]config.Backend
	closed   bool
}

// New returns a Discoverer with no look-ups. A nil resolver is the system's.
func New(replicas Fleet, log *slog.Logger, resolver *net.Resolver) *Discoverer {
	return &Discoverer{fleet: replicas, log: log, resolver: resolver, synced: map[fleet.Source][]config.Backend{}}
}

// Configure replaces the settings, and waits for no answer. Look-ups that stay keep their replicas.
// Call it before the fleet is given s.Static, or a replica that is found could displace one of those.
func (d *Discoverer) Configure(s Settings) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return
	}
	before, running := d.settings, d.lookups
	d.settings, d.lookups = s, lookupsFor(s, running)
	for _, l := range running {
		if !slices.Contains(d.lookups, l) {
			l.stop()
			d.replaced = append(d.replaced, l)
		}
	}
	for _, l := range d.lookups {
		changed := s.DNSInterval != before.DNSInterval
		if l.Method == config.Kubernetes {
			changed = !s.Kubernetes.sameAs(before.Kubernetes)
		}
		if changed || !slices.Contains(running, l) {
			d.follow(l)
		}
	}
	d.sync(true)
}

// follow starts l, or starts it over.
func (d *Discoverer) follow(l *lookup) {
	l.stop()
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	source := l.source(d.settings, d.log, d.resolver)
	d.followers.Go(func() {
		source.follow(ctx, func(a answer) {
			d.mu.Lock()
			defer d.mu.Unlock()
			if ctx.Err() == nil {
				d.take(l, a)
			}
		})
	})
}

// take applies an answer, and logs a change between working and failing, or of the cause.
func (d *Discoverer) take(l *lookup, a answer) {
	first, before := !l.answered, l.fault
	l.take(a)
	d.sync(false)
	switch {
	case !first && l.fault == before:
		return
	case l.fault != "":
		d.log.Warn("look-up failed", "lookup", l.String(), "reason", l.fault, "replicas_kept", l.replicas)
	default:
		d.log.Info("look-up works", "lookup", l.String(), "replicas", l.replicas)
	}
	l.since = time.Now()
}

// sync gives the fleet what has changed. With again, it also brings back what the admin API has removed.
func (d *Discoverer) sync(again bool) {
	if !slices.ContainsFunc(d.lookups, func(l *lookup) bool { return !l.answered }) {
		d.replaced = nil
	}
	found := merge(d.settings.Static, slices.Concat(d.lookups, d.replaced))
	for _, source := range []fleet.Source{fleet.FromDNS, fleet.FromKubernetes} {
		if backends := found[source]; again && len(backends) > 0 || !slices.Equal(backends, d.synced[source]) {
			d.synced[source] = backends
			d.fleet.Sync(source, backends)
		}
	}
}

// Close stops following. The replicas stay in the fleet.
func (d *Discoverer) Close() {
	d.mu.Lock()
	d.closed = true
	for _, l := range d.lookups {
		l.stop()
	}
	d.mu.Unlock()
	d.followers.Wait()
}
