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

// Fleet receives the replicas that are found.
type Fleet interface {
	Sync(source fleet.Source, backends []config.Backend)
}

// Settings say what to look up, and where.
type Settings struct {
	Lookups     []config.Lookup
	Static      []config.Backend // these win over discovered replicas with the same URL or name
	DNSInterval time.Duration
	Kubernetes  *Kubernetes // nil unless a look-up needs it
}

// NewSettings copies the look-ups from cfg, and reads the Kubernetes credentials if any look-up needs them.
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
	lookups  []*lookup // oldest first, so that a new look-up never takes a name or URL from an older one
	replaced []*lookup // removed by a reload, but kept until the new look-ups have answered
	synced   map[fleet.Source][]config.Backend
	closed   bool
}

// New returns a Discoverer with no look-ups. A nil resolver is the system's.
func New(replicas Fleet, log *slog.Logger, resolver *net.Resolver) *Discoverer {
	return &Discoverer{fleet: replicas, log: log, resolver: resolver, synced: map[fleet.Source][]config.Backend{}}
}

// Configure replaces the settings, without waiting for any look-up to answer. Look-ups that remain keep their
// replicas. Call it before the fleet is given s.Static, or a discovered replica could displace a static one.
func (d *Discoverer) Configure(s Settings) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return
	}
	before := d.settings
	running := d.lookups
	d.settings = s
	d.lookups = lookupsFor(s, running)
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

// follow starts l's goroutine, and stops the one before it, if any.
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
				d.update(l, a)
			}
		})
	})
}

// update applies a look-up's new answer. It logs only when the look-up starts or stops working, or fails for a new
// reason.
func (d *Discoverer) update(l *lookup, a answer) {
	first := !l.answered
	before := l.failure
	l.update(a)
	d.sync(false)
	switch {
	case !first && l.failure == before:
		return
	case l.failure != "":
		d.log.Warn("look-up failed", "lookup", l.String(), "reason", l.failure, "replicas_kept", l.replicas)
	default:
		d.log.Info("look-up works", "lookup", l.String(), "replicas", l.replicas)
	}
	l.since = time.Now()
}

// sync sends the fleet each list of replicas that has changed. With force it sends the unchanged ones too, in case
// another source's replica has displaced one of them.
func (d *Discoverer) sync(force bool) {
	if !slices.ContainsFunc(d.lookups, func(l *lookup) bool { return !l.answered }) {
		d.replaced = nil
	}
	found := merge(d.settings.Static, slices.Concat(d.lookups, d.replaced))
	for _, source := range []fleet.Source{fleet.FromDNS, fleet.FromKubernetes} {
		if backends := found[source]; force && len(backends) > 0 || !slices.Equal(backends, d.synced[source]) {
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
