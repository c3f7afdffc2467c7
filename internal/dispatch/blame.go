package dispatch

import (
	"slices"
	"time"

	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/proxy/upstream"
)

// inHandoff reports whether a leg's failure could be its partner's fault: a decoder's until it has shown that it has the blocks.
func (x *Exchange) inHandoff(l *leg) bool {
	return l == &x.main && x.pair.Prefill != nil && x.TTFT == 0
}

// broke blames a reset, a cut or a silence.
func (x *Exchange) broke(l *leg, err error) {
	// Concurrent legs wait for each other, so either one's silence may be the other's, and its reset is its own.
	shared := x.inHandoff(l)
	if l == &x.prefill || shared && x.concurrent {
		shared = x.concurrent && upstream.IsTimeout(err)
	}
	if shared {
		x.pair.Failed(err)
	} else {
		l.replica.Broke(err)
	}
}

// streamErred blames an error event.
func (x *Exchange) streamErred() {
	x.main.replica.Erred()
	if x.inHandoff(&x.main) {
		x.pair.Failed(nil)
	}
}

// abandoned blames the silence that a client gave up on.
func (x *Exchange) abandoned(l *leg, since time.Time) {
	switch {
	case x.inHandoff(l):
		x.pair.Abandoned(since)
	case l == &x.main || !x.concurrent:
		l.replica.Abandoned(since)
	}
}

// shunPartner keeps a retry away from the other half of a handoff that failed, where there is a choice.
func (x *Exchange) shunPartner(f *failure) {
	switch {
	case !f.accepted || f.stale || x.pair.Prefill == nil:
	case f.leg == &x.main:
		x.claim.shunned, f.prefill = x.pair.Prefill, x.pair.Prefill
	case x.concurrent:
		x.claim.shunned = x.pair.Decoder
	}
}

// blamePrefill gives up a prefill in place of the decoder that has just failed with it, if that decoder has another.
func (c *claim) blamePrefill(prefill *fleet.Replica, pool *fleet.Pool) bool {
	if prefill == nil || pool == nil {
		return false
	}
	last := len(c.tried) - 1
	at := slices.IndexFunc(pool.Ready, func(m fleet.Member) bool { return m.Replica == c.tried[last] })
	standsIn := func(m fleet.Member) bool {
		return m.Replica != prefill && c.allows(&m) && fleet.Pairs(&m, &pool.Ready[at])
	}
	if at < 0 || !slices.ContainsFunc(pool.Prefills, standsIn) {
		return false
	}
	c.tried[last] = prefill
	return true
}
