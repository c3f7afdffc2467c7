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

// errTimedOut is the failure of a leg that has waited HandoffTimeout for the other.
var errTimedOut = transferError("timed out waiting for the other leg")

// leg is a job's part in a handoff. The zero value has none: the job is served here from end to end.
type leg struct {
	rank           *int // overrides the rank that the request is pinned to
	keepsBlocks    bool // the blocks outlive the last token, for a decoder to pull
	firstTokenOnly bool // the job stops at its first token
	pulls          bool // the prompt is computed elsewhere

	before    func(context.Context, *job) error // runs before the job is queued
	after     func(context.Context, *job) error // runs after the job's last token
	onInvalid func()                            // runs in place of both, if the request is not valid
}

// newGeneration makes a job that generates text. If the request is one leg of a handoff, the job acts as that leg.
func (x *exchange) newGeneration(spec jobSpec) (*job, error) {
	if x.cfg.Role == "" {
		return x.newJob(spec)
	}
	l, err := x.dialect.leg(x, spec)
	if err != nil {
		return nil, err
	}
	spec.rank = l.rank
	j, err := x.newJob(spec)
	if err != nil {
		if l.onInvalid != nil {
			l.onInvalid()
		}
		return nil, err
	}
	j.leg = l
	for _, q := range j.sequences {
		q.keepsBlocks = l.keepsBlocks
		if l.firstTokenOnly {
			q.cutShort(1, "length")
		}
	}
	if x.cfg.Role == roleDecode && !l.pulls {
		j.rank.count(func(s *Stats) { s.Recomputed++ })
	}
	return j, nil
}

// withHandoffTimeout returns a context that ends with errTimedOut as its cause. It uses a timer and no deadline,
// because a dial would fail at a deadline before the context had a cause.
func (e *Engine) withHandoffTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(e.cfg.HandoffTimeout, func() { cancel(errTimedOut) })
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

// waitError returns the reason that ctx ended a wait for the other leg, and counts a timeout as expired.
func (s *scheduler) waitError(ctx context.Context) error {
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
