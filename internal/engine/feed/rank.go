package feed

import (
	"time"

	"github.com/warmgate/warmgate/routing/kvcache"
)

// rankState tracks one rank's index and its position in the engine's numbered events, whether those come by
// subscription or by polling.
type rankState struct {
	feed   *Feed
	number int
	index  *kvcache.Index

	next      uint64
	nextKnown bool // until it is true, any number is accepted as the first

	// These are written under the feed's lock, and only by the rank's own goroutine.
	connected bool
	problem   string
}

func (r *rankState) setState(connected bool, problem string) {
	r.feed.update(func(*Status) { r.connected, r.problem = connected, problem })
}

// resetIndex empties the index, because it may now hold blocks that the engine has dropped.
func (r *rankState) resetIndex(reason string) {
	r.index.Reset(false)
	if r.feed.cfg.OnReset != nil {
		r.feed.cfg.OnReset(r.number, reason)
	}
}

// resetSequence empties the index and forgets which sequence number comes next.
func (r *rankState) resetSequence(reason string) {
	r.next = 0
	r.nextKnown = false
	r.resetIndex(reason)
}

// disconnect empties the index at once. It cannot wait for the next event, because an engine that has restarted
// sends none until its next request.
func (r *rankState) disconnect(cause error) {
	followed := r.connected || r.nextKnown
	r.setState(false, cause.Error())
	if followed {
		r.resetSequence(resetDisconnected)
	}
}

// apply applies the batch numbered seq, which must be r.next or later. err is the error from decoding the batch,
// if any.
func (r *rankState) apply(seq uint64, events []kvcache.Event, err error) {
	switch {
	case seq == 0:
		r.index.Reset(true)
	case r.nextKnown && seq != r.next:
		r.resetIndex(ResetGap)
	}
	r.next = seq + 1
	r.nextKnown = true
	if err != nil {
		r.reject(err)
		return
	}
	r.index.Apply(events)
	r.feed.update(func(totals *Status) {
		totals.Batches++
		totals.LastEvent = time.Now()
		r.problem = ""
	})
}

// reject empties the index after events that could not be decoded, because they may have been removals.
func (r *rankState) reject(cause error) {
	r.resetIndex(ResetUndecodable)
	r.feed.update(func(totals *Status) {
		totals.Undecodable++
		r.problem = cause.Error()
	})
}

func (r *rankState) countGap() {
	r.feed.update(func(totals *Status) { totals.Gaps++ })
}
