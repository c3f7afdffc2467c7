package fleet

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// suspicionLife is how long a replica is passed over, where there is another, after it failed a handoff.
const suspicionLife = 10 * time.Second

// pairHealth is what handoffs have shown of a prefill or a decoder. A failed handoff could be either
// one's fault, so a replica is blamed only once the other has been ruled out.
type pairHealth struct {
	noHandoff    atomic.Bool
	failedPairs  atomic.Int32 // in a row
	suspectUntil atomic.Int64 // nanoseconds since epoch
	succeededAt  atomic.Int64

	// Of the present run of failures.
	pairMu       sync.Mutex
	firstPartner *Replica
	failingSince int64
	implicated   bool
}

// Pair is the two replicas of a disaggregated attempt.
type Pair struct{ Prefill, Decoder *Replica }

// Failed notes a handoff that failed. With a broken connection or a silence as its cause,
// several in a row eject the one at fault; with none, it was an error status, which ejects nobody.
func (p Pair) Failed(cause error) {
	p.Prefill.failedWith(p.Decoder, cause)
	p.Decoder.failedWith(p.Prefill, cause)
}

// Abandoned is Replica.Abandoned for a wait that either of the two could have caused.
func (p Pair) Abandoned(silentSince time.Time) {
	if p.Prefill.seemsHung(silentSince) || p.Decoder.seemsHung(silentSince) {
		p.Failed(errAbandoned)
	}
}

func (r *Replica) failedWith(partner *Replica, cause error) {
	now := int64(time.Since(epoch))
	r.pairMu.Lock()
	failures := int(r.failedPairs.Add(1))
	if failures == 1 {
		r.firstPartner, r.failingSince, r.implicated = partner, now, false
	}
	r.implicated = r.implicated || partner != r.firstPartner || partner.succeededAt.Load() > r.failingSince
	implicated := r.implicated
	r.pairMu.Unlock()
	if !implicated {
		return
	}
	r.suspectUntil.Store(now + int64(suspicionLife))
	if s := r.fleet.Settings(); cause != nil && failures >= s.HealthFailures {
		r.rest(fmt.Sprintf("%d handoffs in a row broke; the last: %s", failures, explain(cause, s)))
	}
}

// Suspect reports whether r has lately failed handoffs by its own fault.
func (r *Replica) Suspect(now time.Time) bool { return int64(now.Sub(epoch)) < r.suspectUntil.Load() }

// NoteHandoff keeps the outcome of a prefill's latest reply for its status, and logs a change for the worse.
func (r *Replica) NoteHandoff(err error) {
	failed := err != nil
	if failed {
		r.suspectUntil.Store(int64(time.Since(epoch) + suspicionLife))
	}
	if r.noHandoff.Load() != failed && !r.noHandoff.Swap(failed) && failed {
		r.fleet.log.Warn("prefill did not hand off", "replica", r.Name, "advice", handoffAdvice)
	}
}

// Lend counts a finished prefill whose blocks a decoder has yet to pull, until Reclaim. It is no load, but a drain waits for it.
func (r *Replica) Lend() { r.lent.Add(1) }

// Lent is the number of those.
func (r *Replica) Lent() int { return int(r.lent.Load()) }

// Reclaim ends a Lend.
func (r *Replica) Reclaim() { r.lent.Add(-1) }
