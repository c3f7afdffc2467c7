package sim

import "sync/atomic"

// Stats counts what an engine has done since Start, and what it is doing now.
// A request has one sequence for each of its prompts and choices.
type Stats struct {
	Requests int // inference requests read in full, refused and faulted ones included
	Finished int // requests whose last token was delivered
	Aborted  int // requests whose client left before that
	Stalled  int // requests and health checks that a fault holds now

	Running     int // sequences in prefill or decode now
	Waiting     int // sequences queued now
	UsedBlocks  int // cache blocks that the running sequences hold
	Preemptions int // times a sequence went back to the queue for want of a block

	PromptTokens    int // of the sequences that started, cached tokens included
	CachedTokens    int
	GeneratedTokens int
}

type requestCounters struct {
	received, finished, aborted, stalled atomic.Int64
}

// Stats returns the engine's counters. A request that shows as finished or aborted has already
// left Running and Waiting.
func (e *Engine) Stats() Stats {
	finished, aborted := e.requests.finished.Load(), e.requests.aborted.Load()
	stats := e.scheduler.snapshot()
	stats.Finished, stats.Aborted = int(finished), int(aborted)
	stats.Stalled = int(e.requests.stalled.Load())
	stats.Requests = int(e.requests.received.Load())
	return stats
}
