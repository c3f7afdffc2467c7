package sim

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// The roles of Config.Role.
const (
	rolePrefill = "prefill"
	roleDecode  = "decode"
)

// errTimedOut ends a lease, or a wait for the other leg.
var errTimedOut = transferError("timed out waiting for the other leg")

// leg is a job's part in a handoff. The zero value has none: the job is served here from end to end.
type leg struct {
	rank  *int // replaces the request's pin
	keeps bool // the blocks outlive the last token, for a decoder to pull
	brief bool // the job stops at its first token
	pulls bool // the prompt is computed elsewhere

	before  func(context.Context, *job) error // the job is queued
	after   func(context.Context, *job) error // its last token
	refused func()                            // in place of both, if the order is not valid
}

// newGeneration makes a job of o that plays the part in a handoff which the request gives it.
func (x *exchange) newGeneration(o order) (*job, error) {
	if x.cfg.Role == "" {
		return x.newJob(o)
	}
	l, err := x.dialect.leg(x, o)
	if err != nil {
		return nil, err
	}
	if l.rank == nil {
		l.rank = x.pinnedRank(o.target)
	}
	j, err := x.newJobOn(l.rank, o)
	if err != nil {
		if l.refused != nil {
			l.refused()
		}
		return nil, err
	}
	j.leg = l
	for _, q := range j.sequences {
		q.keeps = l.keeps
		if l.brief {
			q.outputTokens, q.finishReason = 1, "length"
		}
	}
	if x.cfg.Role == roleDecode && !l.pulls {
		j.rank.count(func(s *Stats) { s.Recomputed++ })
	}
	return j, nil
}

// withHandoffTimeout returns a context that ends with errTimedOut as its cause.
// It has no deadline, or a dial could time out by itself before there is a cause to read.
func (e *Engine) withHandoffTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(e.cfg.HandoffTimeout, func() { cancel(errTimedOut) })
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

// gaveUp tells why ctx ended a wait for the other leg, and counts it if that was the timeout.
func (s *scheduler) gaveUp(ctx context.Context) error {
	if !errors.Is(context.Cause(ctx), errTimedOut) {
		return errClientLeft
	}
	s.count(func(s *Stats) { s.Expired++ })
	return errTimedOut
}

// awaitPeer counts a leg as waiting for the other until done is called.
func (s *scheduler) awaitPeer() (done func()) {
	s.count(func(s *Stats) { s.AwaitingPeer++ })
	return func() { s.count(func(s *Stats) { s.AwaitingPeer-- }) }
}

func transferError(reason string) *apiError {
	err := newError(http.StatusInternalServerError, "", "KV transfer failed: %s.", reason)
	err.late = true
	return err
}
