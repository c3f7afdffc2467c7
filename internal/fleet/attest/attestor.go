// Package attest decides which replicas may be routed to exactly. It follows each one's KV events,
// makes it prove that our tokens and keys are its own, and checks predictions while it serves.
package attest

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/engine/feed"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/pd"
	"github.com/warmgate/warmgate/routing"
)

// Settings say what to attest with.
type Settings struct {
	Routing      string
	Tokenizers   map[string]string // a folder or hub id by model; under "" for all others
	Interval     time.Duration
	LocalPrefill bool // decoders may prefill, so they are routed to by cache too
	// Credentials changes whenever engines must be reached in a new way.
	Credentials uint64
}

func (s Settings) routesByCache(role config.Role, kind inference.Engine) bool {
	protocol := pd.For(string(kind))
	if role != "" && protocol == nil || role == config.Decode && (!s.LocalPrefill || !protocol.Traits().ServesWhole) {
		return false
	}
	return s.Routing == routing.ByExactCache || s.Routing == routing.ByPrefix
}

// Sender posts a request of the router's own to one rank of a replica.
type Sender func(ctx context.Context, pin routing.Pin, path string, body []byte) (routing.Outcome, error)

// Attestor is safe for concurrent use.
type Attestor struct {
	send   Sender
	elect  func(url string) feed.Election
	log    *slog.Logger
	models modelCache
	rounds sync.RWMutex // read-held by each round, so that Pause can wait for them

	mu        sync.Mutex
	settings  Settings
	inForce   context.Context // ends when the policy changes
	supersede context.CancelFunc
	byReplica map[string]*watch
}

// New returns an attestor. elect is nil for a router on its own. Call Configure next.
func New(send Sender, elect func(url string) feed.Election, log *slog.Logger) *Attestor {
	return &Attestor{send: send, elect: elect, log: log, supersede: func() {}, byReplica: map[string]*watch{}}
}

// Configure replaces the settings. A new policy starts every replica afresh; any other change only attests them again.
func (a *Attestor) Configure(s Settings) {
	a.mu.Lock()
	defer a.mu.Unlock()
	old := a.settings
	a.settings = s
	switch {
	case s.Routing != old.Routing || s.LocalPrefill != old.LocalPrefill:
		a.supersede()
		a.inForce, a.supersede = context.WithCancel(context.Background())
	case s.Interval != old.Interval || s.Credentials != old.Credentials || !maps.Equal(s.Tokenizers, old.Tokenizers):
		for _, w := range a.byReplica {
			w.attestAgain()
		}
	}
}

// Pause returns once no attestation is under way, and starts none until resume is called. Events are still followed.
func (a *Attestor) Pause() (resume func()) {
	a.rounds.Lock()
	return sync.OnceFunc(a.rounds.Unlock)
}

func (a *Attestor) current() Settings {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.settings
}

// Watch keeps the router's view of a replica's cache right for as long as it is healthy, which is until ctx ends.
func (a *Attestor) Watch(ctx context.Context, replica *fleet.Replica, listing engine.Listing) {
	for ctx.Err() == nil {
		a.mu.Lock()
		settings, inForce := a.settings, a.inForce
		a.mu.Unlock()
		ctx, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(inForce, cancel)
		if settings.routesByCache(replica.Role, listing.Kind) {
			a.run(ctx, newWatch(a, settings, replica, listing))
		}
		<-ctx.Done()
		stop()
		cancel()
	}
}

func (a *Attestor) run(ctx context.Context, w *watch) {
	a.mu.Lock()
	a.byReplica[w.replica.Name] = w
	a.mu.Unlock()
	w.run(ctx)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byReplica[w.replica.Name] == w {
		delete(a.byReplica, w.replica.Name)
	}
}

// Report describes the cache of the replica with that name. It is nil unless the replica is healthy and routed to by cache.
func (a *Attestor) Report(name string) *Report {
	a.mu.Lock()
	w := a.byReplica[name]
	a.mu.Unlock()
	if w == nil {
		return nil
	}
	return w.report()
}
