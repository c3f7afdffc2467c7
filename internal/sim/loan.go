package sim

import "context"

// loan is the blocks of a prefilled sequence, held for a decoder.
type loan struct {
	*handoff

	rank     *scheduler
	sequence *sequence
	blocks   lease
}

// hold takes over the blocks that q kept. Only lend gives them back.
func (s *scheduler) hold(h *handoff, q *sequence) *loan {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &loan{handoff: h, rank: s, sequence: q, blocks: q.kept}
	q.kept = lease{}
	s.totals.Held++
	return l
}

func (l *loan) release() {
	s := l.rank
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cache.release(&l.blocks)
	s.totals.Held--
	s.wakePrefill.raise()
}

// offer holds q's blocks under key for the length of a lease, which outlives the request.
// It reports whether the key was free.
func (e *Engine) offer(key string, rank *scheduler, q *sequence) bool {
	h, ok := e.depot.open(key)
	if ok {
		l := rank.hold(h, q)
		e.goroutines.Go(func() { _ = e.lend(e.ctx, l) }) // the outcome is counted, and nobody is left to tell
	}
	return ok
}

// lend holds l until it is claimed or its lease ends. It is good for one claim, even one that fails.
func (e *Engine) lend(ctx context.Context, l *loan) error {
	ctx, cancel := e.withHandoffTimeout(ctx)
	defer cancel()
	var v visit
	select {
	case v = <-l.claims:
	case <-ctx.Done():
	}
	e.depot.close(l.handoff)
	l.release()
	if v.answer == nil {
		return l.rank.gaveUp(ctx)
	}

	r := receipt{Failure: e.judge(v.claim, l.sequence), CachedTokens: l.sequence.cachedTokens}
	defer func() { v.answer <- r }() // last, so that whoever sees the decoder's reply sees these counts too
	switch {
	case v.Declines:
	case r.Failure != "":
		l.rank.count(func(s *Stats) { s.FailedTransfers++ })
		return transferError(r.Failure)
	default:
		l.rank.count(func(s *Stats) { s.Transfers++; s.SentTokens += l.sequence.promptTokens })
	}
	return nil
}

// judge returns why c cannot have q's blocks, or "".
func (e *Engine) judge(c claim, q *sequence) string {
	switch {
	case c.Faulty || e.faults.get().FailTransfer:
		return "simulated fault"
	case c.Layout != e.layout():
		return "the decoder has another engine, model or block size"
	case c.Prompt != q.seed:
		return "the handoff is for another prompt"
	}
	return ""
}
