package feed

import (
	"time"

	"github.com/warmgate/warmgate/routing/kvcache"
)

// feedRank is one index's place in its engine's numbered events, whichever way they travel.
type feedRank struct {
	feed   *Feed
	number int
	index  *kvcache.Index

	next   uint64
	placed bool // next is known; until then, any number is taken as the first

	// Written under the feed's lock, and only by the rank's own goroutine.
	connected bool
	problem   string
}

func (r *feedRank) report(connected bool, problem string) {
	r.feed.update(func(*Status) { r.connected, r.problem = connected, problem })
}

// lose empties the index, which may now hold blocks that the engine has dropped.
func (r *feedRank) lose(reason string) {
	r.index.Reset(false)
	if r.feed.cfg.Broke != nil {
		r.feed.cfg.Broke(r.number, reason)
	}
}

// restart forgets the rank's place too.
func (r *feedRank) restart(reason string) {
	r.next, r.placed = 0, false
	r.lose(reason)
}

// disconnect acts at once, because an engine that has restarted is silent until its next request.
func (r *feedRank) disconnect(cause error) {
	followed := r.connected || r.placed
	r.report(false, cause.Error())
	if followed {
		r.restart(brokeDisconnected)
	}
}

// apply takes the batch numbered seq, which is next or later, or the error that its decoding gave.
func (r *feedRank) apply(seq uint64, events []kvcache.Event, err error) {
	switch {
	case seq == 0:
		r.index.Reset(true)
	case r.placed && seq != r.next:
		r.lose(BrokeGap)
	}
	r.next, r.placed = seq+1, true
	if err != nil {
		r.reject(err)
		return
	}
	r.index.Apply(events)
	r.feed.update(func(totals *Status) {
		totals.Batches++
		totals.LastEvent, r.problem = time.Now(), ""
	})
}

// reject notes events that could not be read. They may have been removals.
func (r *feedRank) reject(cause error) {
	r.lose(BrokeUndecodable)
	r.feed.update(func(totals *Status) {
		totals.Undecodable++
		r.problem = cause.Error()
	})
}

func (r *feedRank) countGap(replayed bool) {
	r.feed.update(func(totals *Status) {
		totals.Gaps++
		if replayed {
			totals.Replayed++
		}
	})
}
