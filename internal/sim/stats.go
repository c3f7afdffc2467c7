package sim

import (
	"reflect"
	"sync/atomic"
)

// Stats counts what an engine has done since Start, and what it is doing now.
// A request has one sequence for each of its prompts and choices.
type Stats struct {
	Requests int // inference requests read in full, refused and faulted ones included
	Finished int // requests whose last token was delivered
	Aborted  int // requests whose client left before that
	Broken   int // streams that a fault has cut or failed
	Stalled  int // requests and health checks that a fault holds now

	Running     int // sequences in prefill or decode now
	Waiting     int // sequences queued now
	UsedBlocks  int // cache blocks that the running sequences and handoffs hold
	BlocksAhead int // those of UsedBlocks that a prefill has yet to reach
	Preemptions int // times a sequence went back to the queue for want of a block

	PromptTokens    int // of the sequences that started, cached tokens included
	CachedTokens    int
	PrefilledTokens int // computed, which rises with each chunk
	GeneratedTokens int
	DecodedTokens   int // GeneratedTokens without each sequence's first, which its prefill gives

	Transfers        int // completed, counted on both sides
	Pulls            int // the Transfers that this engine received
	FailedTransfers  int // counted on each side that learns of it
	FailedBootstraps int // SGLang prefill legs refused for their room or rank
	Held             int // handoffs whose blocks a prefill holds now
	AwaitingPeer     int // legs that wait for the other now
	Expired          int // holds on blocks, and waits for the other leg, that timed out
	Recomputed       int // requests that a decoder prefilled itself
	SentTokens       int
	PulledTokens     int
}

// add adds every counter of other to s. All the fields of Stats must be ints.
func (s *Stats) add(other Stats) {
	sum, more := reflect.ValueOf(s).Elem(), reflect.ValueOf(other)
	for i := range sum.NumField() {
		sum.Field(i).SetInt(sum.Field(i).Int() + more.Field(i).Int())
	}
}

type requestCounters struct {
	received, aborted, broken, stalled atomic.Int64
}

// Stats returns the engine's counters, summed over its ranks. A request that shows as finished or
// aborted has already left Running and Waiting.
func (e *Engine) Stats() Stats {
	sum := Stats{Aborted: int(e.requests.aborted.Load())}
	for rank := range e.ranks {
		sum.add(e.RankStats(rank))
	}
	sum.Stalled = int(e.requests.stalled.Load())
	sum.Broken = int(e.requests.broken.Load())
	sum.Requests = int(e.requests.received.Load())
	return sum
}

// RankStats returns the counters of one data-parallel rank, which must exist. Its Requests are the
// valid ones that it was given. Aborted, Broken and Stalled are counted for the whole engine only.
func (e *Engine) RankStats(rank int) Stats {
	s := e.ranks[rank]
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.totals
	stats.Running, stats.Waiting, stats.UsedBlocks = len(s.decoding), len(s.waiting), s.cache.used
	if s.prefilling != nil {
		stats.Running++
		stats.BlocksAhead = s.tokensLeft / s.cfg.BlockSize
	}
	return stats
}

// CacheBlocks returns how many blocks were ever cached, and how many are now, over all ranks. A subscriber whose own
// counts equal these has seen every event.
func (e *Engine) CacheBlocks() (ever, now int) {
	for _, s := range e.ranks {
		s.mu.Lock()
		ever += s.cache.stores
		now += len(s.cache.blocks)
		s.mu.Unlock()
	}
	return ever, now
}

// count applies a change to the rank's counters.
func (s *scheduler) count(change func(*Stats)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.totals)
}
