package sim

import "context"

// heldBlocks is the blocks of a prefilled sequence, which stay allocated until a decoder pulls them.
type heldBlocks struct {
	*handoff

	rank     *scheduler
	sequence *sequence
	blocks   allocation
}

// hold takes over the blocks that q kept. The caller must pass the result to awaitTransfer, which frees them.
func (s *scheduler) hold(h *handoff, q *sequence) *heldBlocks {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := &heldBlocks{handoff: h, rank: s, sequence: q, blocks: q.kept}
	q.kept = allocation{}
	s.totals.Held++
	return held
}

func (held *heldBlocks) release() {
	s := held.rank
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cache.release(&held.blocks)
	s.totals.Held--
	s.wakePrefill.raise()
}

// holdForDecoder holds q's blocks under key until they are pulled or HandoffTimeout passes, even after the request has
// ended. It reports false if the key is in use.
func (e *Engine) holdForDecoder(key string, rank *scheduler, q *sequence) bool {
	h, ok := e.handoffs.open(key)
	if ok {
		held := rank.hold(h, q)
		e.goroutines.Go(func() { _ = e.awaitTransfer(e.ctx, held) }) // The outcome is counted, and no client is waiting for it.
	}
	return ok
}

// awaitTransfer waits until a decoder asks for the blocks or HandoffTimeout passes, and then frees them. It answers one
// request only, even if that one fails.
func (e *Engine) awaitTransfer(ctx context.Context, held *heldBlocks) error {
	ctx, cancel := e.withHandoffTimeout(ctx)
	defer cancel()
	var pending pendingTransfer
	select {
	case pending = <-held.requests:
	case <-ctx.Done():
	}
	e.handoffs.close(held.handoff)
	held.release()
	if pending.answer == nil {
		return held.rank.waitError(ctx)
	}

	r := transferResult{Failure: e.transferFailure(pending.transferRequest, held.sequence), CachedTokens: held.sequence.cachedTokens}
	defer func() { pending.answer <- r }() // Last, so that the counters are up to date when the decoder replies.
	switch {
	case pending.Declines:
	case r.Failure != "":
		held.rank.count(func(s *Stats) { s.FailedTransfers++ })
		return transferError(r.Failure)
	default:
		held.rank.count(func(s *Stats) {
			s.Transfers++
			s.SentTokens += held.sequence.promptTokens
		})
	}
	return nil
}

// transferFailure returns the reason that q's blocks cannot be sent to this decoder, or "" if they can.
func (e *Engine) transferFailure(request transferRequest, q *sequence) string {
	switch {
	case request.Faulty || e.faults.Load().FailTransfer:
		return "simulated fault"
	case !e.layout().fits(request.Layout):
		return "the decoder has another engine, version, model, cache type or block size"
	case request.Prompt != q.seed:
		return "the handoff is for another prompt"
	}
	return ""
}
