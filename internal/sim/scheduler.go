package sim

import (
	"cmp"
	"container/list"
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// scheduler runs two loops side by side. The prefill loop takes one sequence at a time, in order of arrival, and gives
// it its first token. The decode loop gives every sequence in its batch one more token a step.
type scheduler struct {
	cfg                     Config
	wakePrefill, wakeDecode signal
	faults                  *atomic.Pointer[activeFaults]

	mu         sync.Mutex
	cache      *cache
	tier       lowerTier
	events     eventBatcher
	waiting    []*sequence
	prefilling *sequence
	tokensLeft int // of its prompt, after the present chunk
	decoding   []*sequence
	totals     Stats
}

func newScheduler(cfg Config, faults *atomic.Pointer[activeFaults], sink eventSink) *scheduler {
	s := &scheduler{cfg: cfg, faults: faults, wakePrefill: newSignal(), wakeDecode: newSignal(), events: eventBatcher{sink: sink}}
	s.cache = newCache(cfg.Blocks, s.events.removed)
	s.tier.chunks = map[digest]*list.Element{}
	return s
}

// submit queues all the sequences or none.
func (s *scheduler) submit(sequences []*sequence) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting)+len(sequences) > s.cfg.MaxQueue {
		return newError(http.StatusServiceUnavailable, "", "The request queue is full.")
	}
	s.waiting = append(s.waiting, sequences...)
	s.wakePrefill.raise()
	return nil
}

// cancel removes the sequences that are not complete, and frees the blocks that complete ones have kept.
func (s *scheduler) cancel(sequences []*sequence) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range sequences {
		if !q.done {
			q.done = true
			s.unload(q)
			s.waiting = without(s.waiting, q)
		}
		if q.kept.size() > 0 {
			s.cache.release(&q.kept)
			s.wakePrefill.raise()
		}
	}
}

// flush empties the cache, unless there are sequences or held blocks.
func (s *scheduler) flush() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.prefilling != nil || len(s.decoding)+len(s.waiting)+s.cache.used > 0 {
		return false
	}
	s.cache.reset()
	if s.cfg.Engine == "sglang" { // vLLM keeps what it has offloaded.
		clear(s.tier.chunks)
		s.tier.order.Init()
	}
	s.events.cleared()
	s.events.commit(s.faults.Load().Faults)
	return true
}

// run drives both loops until ctx ends.
func (s *scheduler) run(ctx context.Context) {
	loop := func(step func(context.Context) bool, wake signal) {
		for ctx.Err() == nil {
			if !step(ctx) {
				wake.wait(ctx)
			}
		}
	}
	var loops sync.WaitGroup
	loops.Go(func() { loop(s.prefill, s.wakePrefill) })
	loops.Go(func() { loop(s.decode, s.wakeDecode) })
	loops.Wait()
}

// prefill computes the prompt at the head of the queue. It reports false if there is none, or no room for it.
func (s *scheduler) prefill(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) == 0 || len(s.decoding) >= s.cfg.MaxBatch {
		return false
	}
	if s.faults.Load().stopsModel() {
		s.compute(ctx, 0)
		return true
	}
	q := s.waiting[0]
	length := len(q.context.tokens)
	reusable := (length - 1) / s.cfg.BlockSize // the last token is always computed, for its logits
	faults := s.faults.Load().Faults
	if faults.ForgetCache {
		reusable = 0
	}
	var ok bool
	if q.allocation, ok = s.cache.acquire(q.keys[:reusable], s.cfg.blocksFor(length)); !ok {
		return false
	}
	s.events.commit(faults)
	s.prefilling = q
	s.waiting[0] = nil
	s.waiting = s.waiting[1:]

	loaded := s.loadableTokens(q, reusable)
	cached := len(q.allocation.full)*s.cfg.BlockSize + loaded
	if preempted := q.steps.Load() > 0; !preempted {
		q.cachedTokens = cached
		s.totals.CachedTokens += cached
		s.totals.PromptTokens += length
		if q.pulled {
			cached = length
		}
	}
	ctx, q.stopPrefill = context.WithCancel(ctx)
	defer q.stopPrefill()
	s.load(ctx, loaded)
	s.computePrompt(ctx, length-cached)

	if !q.done {
		s.prefilling = nil
		s.decoding = append(s.decoding, q)
		s.advance(q)
		s.wakeDecode.raise()
	}
	return true
}

// prefillChunk is the most tokens that one step prefills.
const prefillChunk = 2048

// computePrompt goes a chunk at a time, as the engines do, so that their counters move during a long prefill.
func (s *scheduler) computePrompt(ctx context.Context, tokens int) {
	defer func() { s.tokensLeft = 0 }()
	for {
		chunk := min(tokens, prefillChunk)
		tokens -= chunk
		s.tokensLeft = tokens
		s.compute(ctx, s.cfg.prefillTime(chunk))
		if ctx.Err() != nil {
			return
		}
		s.totals.PrefilledTokens += chunk
		if tokens == 0 {
			return
		}
	}
}

// decode runs one step, and reports whether there was a batch to run it for.
func (s *scheduler) decode(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch := slices.Clone(s.decoding) // a sequence that joins during the step waits for the next
	if len(batch) == 0 {
		return false
	}
	s.compute(ctx, s.cfg.decodeTime(len(batch)))
	for _, q := range batch {
		if !q.done {
			s.advance(q)
		}
	}
	return true
}

// compute simulates the accelerator's work: it sleeps for d with the lock released.
func (s *scheduler) compute(ctx context.Context, d time.Duration) {
	s.mu.Unlock()
	defer s.mu.Lock()
	if !s.cfg.Instant {
		sleep(ctx, time.Duration(float64(d)*cmp.Or(s.faults.Load().Slowdown, 1)))
	}
	_, _ = awaitFaults(ctx, s.faults, Faults.stopsModel) // The caller looks at what has been cancelled.
}

// advance ends a step of q: it caches what was computed and adds the token that came of it.
func (s *scheduler) advance(q *sequence) {
	for i := len(q.allocation.full); i < len(q.keys); i++ {
		if s.cache.fill(&q.allocation, q.keys[i]) {
			s.events.stored(q, i)
		}
	}
	step := int(q.steps.Load()) + 1
	if step == 1 || step == q.totalSteps() {
		s.offload(q)
	}
	if step <= len(q.tokens) {
		q.context.tokens = append(q.context.tokens, q.tokens[step-1])
		q.keys = q.context.extendKeys(q.keys, s.cfg.BlockSize)
		s.totals.GeneratedTokens++
		if step > 1 {
			s.totals.DecodedTokens++
		}
	}
	switch {
	case step == q.totalSteps():
		q.done = true
		if q.keepsBlocks {
			q.kept, q.allocation = q.allocation, allocation{}
		}
		s.unload(q)
	case !s.cache.grow(&q.allocation, s.cfg.blocksFor(len(q.context.tokens))):
		s.totals.Preemptions++
		s.unload(q)
		s.waiting = slices.Insert(s.waiting, 0, q)
	}
	s.events.commit(s.faults.Load().Faults)
	q.steps.Add(1) // only now may the token be sent
	q.progress.raise()
}

// unload takes q out of prefill or the decode batch, and frees its blocks.
func (s *scheduler) unload(q *sequence) {
	if s.prefilling == q {
		s.prefilling = nil
		q.stopPrefill()
	}
	s.decoding = without(s.decoding, q)
	s.cache.release(&q.allocation)
	s.wakePrefill.raise()
}

func without(sequences []*sequence, q *sequence) []*sequence {
	return slices.DeleteFunc(sequences, func(other *sequence) bool { return other == q })
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
