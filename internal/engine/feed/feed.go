// Package feed follows an engine's KV events, and keeps its indexes in step with them.
package feed

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/engine/zmtp"
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// These are the reasons for which an index is reset.
const (
	resetDisconnected = "disconnected"
	resetRestart      = "restart"
	ResetGap          = "gap"
	ResetUndecodable  = "undecodable"
)

// Config says whose events to follow, and into which indexes.
type Config struct {
	Kind    inference.Engine
	Client  engine.Client
	Sources []engine.EventSource // by rank
	Indexes []*kvcache.Index     // by rank; only the feed writes to them
	// Elect, if set, shares the polling of the engine at a URL with other routers.
	Elect func(url string) Election
	// OnReset, if set, is called when a rank's history was lost and its index emptied. It must not block.
	// The reason is "disconnected", "restart", "gap" or "undecodable".
	OnReset func(rank int, reason string)
}

// Polls reports whether the events are fetched through Client. TensorRT-LLM gives them out there unless it publishes them.
func (c Config) Polls() bool { return c.Kind == inference.TRTLLM && len(c.Sources) == 0 }

// Status describes a feed.
type Status struct {
	// Connected is true if every rank is connected and has caught up. While a rank catches up, its index holds a
	// past state of the engine's cache, and must not be trusted.
	Connected bool
	Problem   string // the current problem, if any; it never quotes token ids
	LastEvent time.Time

	Batches     int64
	Gaps        int64 // in the sequence numbers, whether or not a replay filled them
	Undecodable int64
}

// Feed keeps the indexes of one replica in step with its KV events.
// Whenever it may have missed one, it empties the index: a miss is cheaper than a false hit.
type Feed struct {
	cfg   Config
	ranks []*rankState

	dialer        zmtp.Dialer
	replayTimeout time.Duration // for each reply
	settleDelay   time.Duration // after which a subscription has surely taken effect
	pollTimeout   time.Duration
	pollInterval  time.Duration

	mu     sync.Mutex
	totals Status
}

// New returns a feed that does nothing until it is run.
func New(cfg Config) *Feed {
	f := &Feed{
		cfg:           cfg,
		replayTimeout: 3 * time.Second,
		settleDelay:   time.Second,
		pollTimeout:   15 * time.Second,
		pollInterval:  50 * time.Millisecond,
	}
	for i, index := range cfg.Indexes {
		f.ranks = append(f.ranks, &rankState{feed: f, number: i, index: index})
	}
	return f
}

// Run follows the events until ctx ends, and leaves the indexes empty.
func (f *Feed) Run(ctx context.Context) {
	var followers sync.WaitGroup
	if f.cfg.Polls() {
		followers.Go(func() { f.runPoller(ctx) })
	} else {
		for i, rank := range f.ranks {
			if i >= len(f.cfg.Sources) {
				rank.setState(false, "no event address is known")
				continue
			}
			followers.Go(func() { f.subscribe(ctx, rank, f.cfg.Sources[i]) })
		}
	}
	<-ctx.Done()
	followers.Wait()
	for _, rank := range f.ranks {
		rank.index.Reset(false)
		rank.setState(false, "")
	}
}

// Status returns the feed's state and figures.
func (f *Feed) Status() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	status := f.totals
	status.Connected = len(f.ranks) > 0
	for _, rank := range f.ranks {
		status.Connected = status.Connected && rank.connected
		if status.Problem == "" && rank.problem != "" {
			status.Problem = rank.problem
			if len(f.ranks) > 1 {
				status.Problem = fmt.Sprintf("rank %d: %s", rank.number, rank.problem)
			}
		}
	}
	return status
}

func (f *Feed) update(change func(totals *Status)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.totals)
}

// newBackoff returns the delays between attempts to reach an engine.
func newBackoff() pause.Backoff {
	return pause.Backoff{Min: 50 * time.Millisecond, Max: 2 * time.Second}
}
