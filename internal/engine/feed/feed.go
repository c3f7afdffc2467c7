// Package feed follows an engine's KV events, and keeps its indexes in step with them.
package feed

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/engine/zmtp"
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// Why history was lost.
const (
	brokeDisconnected = "disconnected"
	brokeRestart      = "restart"
	BrokeGap          = "gap"
	BrokeUndecodable  = "undecodable"
)

// Config says whose events to follow, and into which indexes.
type Config struct {
	Kind    inference.Engine
	Client  engine.Client
	Sources []engine.EventSource // by rank; TensorRT-LLM has none, and is drained through Client
	Indexes []*kvcache.Index     // by rank; the feed is their one writer
	// Turn, if set, shares the draining of the engine at a URL with other routers.
	Turn func(url string) Turn
	// Broke, if set, is called when a rank's history was lost and its index emptied. It must not block.
	// The reason is "disconnected", "restart", "gap" or "undecodable".
	Broke func(rank int, reason string)
}

// Status describes a feed.
type Status struct {
	// Connected says that every rank is followed and has caught up. While one catches up,
	// its index passes through the engine's past, and must not be trusted.
	Connected bool
	Problem   string // the current one, if any; it holds no token ids
	LastEvent time.Time

	Batches     int64
	Gaps        int64 // all that were seen
	Replayed    int64 // the gaps that a replay filled
	Undecodable int64
}

// Feed keeps the indexes of one replica in step with its KV events.
// Whenever it may have missed one, it empties the index: a miss is cheaper than a false hit.
type Feed struct {
	cfg   Config
	ranks []*feedRank

	dialer         zmtp.Dialer
	replayPatience time.Duration // for each reply
	settle         time.Duration // by when a subscription has surely taken effect
	pollPatience   time.Duration
	pollPause      time.Duration

	mu     sync.Mutex
	totals Status
}

// New returns a feed that does nothing until it is run.
func New(cfg Config) *Feed {
	f := &Feed{
		cfg:            cfg,
		replayPatience: 3 * time.Second, settle: time.Second,
		pollPatience: 15 * time.Second, pollPause: 50 * time.Millisecond,
	}
	for i, index := range cfg.Indexes {
		f.ranks = append(f.ranks, &feedRank{feed: f, number: i, index: index})
	}
	return f
}

// Run follows the events until ctx ends, and leaves the indexes empty.
func (f *Feed) Run(ctx context.Context) {
	var followers sync.WaitGroup
	if f.cfg.Kind == inference.TRTLLM {
		followers.Go(func() { f.drain(ctx) })
	} else {
		for i, rank := range f.ranks {
			if i >= len(f.cfg.Sources) {
				rank.report(false, "no event address is known")
				continue
			}
			followers.Go(func() { f.subscribe(ctx, rank, f.cfg.Sources[i]) })
		}
	}
	<-ctx.Done()
	followers.Wait()
	for _, rank := range f.ranks {
		rank.index.Reset(false)
		rank.report(false, "")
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

// backoff spaces out attempts to reach an engine. Its zero value starts with the shortest wait.
type backoff struct{ last time.Duration }

const minBackoff, maxBackoff = 50 * time.Millisecond, 2 * time.Second

func (b *backoff) wait(ctx context.Context) {
	b.last = min(max(2*b.last, minBackoff), maxBackoff)
	pause.For(ctx, b.last/2+rand.N(b.last/2))
}
