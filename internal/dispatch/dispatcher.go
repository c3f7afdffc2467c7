// Package dispatch runs a request's life: admit it, pick a replica, send, retry, relay, release.
package dispatch

import (
	"container/list"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/metrics"
	"github.com/warmgate/warmgate/routing"
)

// Settings are a dispatcher's limits. They can change while it serves.
type Settings struct {
	Routing           string
	MaxInFlight       int
	QueueSize         int
	QueueTimeout      time.Duration
	Retries           int
	RetryBudget       float64
	FirstByteTimeout  time.Duration
	StreamIdleTimeout time.Duration
	TokenizeTimeout   time.Duration

	PrefillTimeout time.Duration
	LocalPrefill   int // a decoder with at most this many uncached tokens to compute needs no prefill; 0 for never
	RefuseFallback bool
	HandoffKey     string
}

func (s *Settings) cachesCount() bool { return s.Routing == policyExact || s.Routing == policyPrefix }

// Dispatcher is safe for concurrent use.
type Dispatcher struct {
	fleet     *fleet.Fleet
	metrics   *metrics.Metrics
	log       *slog.Logger
	settings  atomic.Pointer[Settings]
	responses responseTable
	sites     sync.Map // of *Site, by *fleet.Replica
	outbox    outbox
	early     earlyMemories

	// One lock covers picking a replica and counting the request against it,
	// so that a burst sees its own load and no cap is overshot.
	mu         sync.Mutex
	lanes      map[string]*lane // by model
	waiting    map[*lane]struct{}
	budget     retryBudget
	sessions   sessions
	decisions  decisions
	candidates []routing.Candidate // scratch, one for each offer
	members    []fleet.Member
	offers     []offer
}

// lane is one model's policies and queue.
type lane struct {
	inTurn routing.RoundRobin
	byLoad routing.LeastLoad
	byCost routing.LowestCost
	queue  list.List // of *waiter, oldest first
}

// New returns a dispatcher over f that remembers so many stored responses and decisions. Call Configure next.
func New(f *fleet.Fleet, m *metrics.Metrics, log *slog.Logger, maxResponses, maxDecisions int) *Dispatcher {
	d := &Dispatcher{
		fleet: f, metrics: m, log: log, responses: responseTable{limit: maxResponses}, decisions: decisions{ring: make([]decision, maxDecisions)},
		lanes: map[string]*lane{}, waiting: map[*lane]struct{}{}, budget: newRetryBudget(time.Now()),
	}
	f.OnChange(d.reconsider)
	return d
}

// Configure replaces the settings.
func (d *Dispatcher) Configure(s Settings) {
	d.settings.Store(&s)
	d.reconsider()
}

// Queued returns the number of waiting requests of each model that has had a request.
func (d *Dispatcher) Queued() map[string]int {
	d.mu.Lock()
	defer d.mu.Unlock()
	queued := make(map[string]int, len(d.lanes))
	for model, l := range d.lanes {
		queued[model] = l.queue.Len()
	}
	return queued
}

func (d *Dispatcher) lane(model string) *lane {
	l := d.lanes[model]
	if l == nil {
		l = &lane{}
		d.lanes[model] = l
	}
	return l
}
