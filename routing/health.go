package routing

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// penaltyLife is how long a failure counts as load, so that a replica that fails fast does not look idle.
	penaltyLife = time.Second
	// suspicionLife is how long a replica that failed a handoff is passed over, where there is another.
	suspicionLife = 10 * time.Second
)

// A Monitor checks a replica's health, and acts on what requests find by changing its [Endpoint].
// The router never calls it under its lock.
type Monitor interface {
	// CheckSoon asks for a health check, and does not block.
	CheckSoon()
	// Recheck asks for a health check. The channel is closed once the result is in the router's endpoints.
	Recheck() <-chan struct{}
	// Unreachable says that nothing listens at the replica's address.
	Unreachable(err error)
	// Failing says how many "requests" or "handoffs" in a row the replica has reset, cut short or left unanswered.
	Failing(what string, inRow int, last error)
	// HandoffChecked says whether a prefill's latest reply had handoff parameters.
	HandoffChecked(present bool)
}

type noMonitor struct{}

func (noMonitor) CheckSoon()                 {}
func (noMonitor) Recheck() <-chan struct{}   { return nil }
func (noMonitor) Unreachable(error)          {}
func (noMonitor) Failing(string, int, error) {}
func (noMonitor) HandoffChecked(bool)        {}

// passiveHealth is what requests have shown of a replica. Its times are those of Replica.clock, and 0 for never.
type passiveHealth struct {
	progressAt, successAt, failureAt atomic.Int64
	suspectUntil                     atomic.Int64
	// These count since the last success.
	failures, resets, failedHandoffs atomic.Int32

	// The rest describes the present run of failed handoffs.
	handoffMu    sync.Mutex
	firstPartner *Replica
	failingSince int64
	atFault      bool
}

// clock gives a time as nanoseconds since the router started, which fit in an atomic and stay monotonic.
func (r *Replica) clock(t time.Time) int64 { return int64(t.Sub(r.router.started)) + 1 }

// load is the number of requests in flight from all routers, plus the penalty.
func (r *Replica) load(now time.Time) int {
	return int(r.inFlight.Load()+r.peerInFlight.Load()) + r.penalty(now)
}

// penalty doubles with each recent failure in a row.
func (r *Replica) penalty(now time.Time) int {
	if n := r.failures.Load(); n > 0 && r.clock(now)-r.failureAt.Load() < int64(penaltyLife) {
		return 1 << min(n-1, 20)
	}
	return 0
}

// suspect reports whether the replica has lately failed handoffs by its own fault.
func (r *Replica) suspect(now time.Time) bool { return r.clock(now) < r.suspectUntil.Load() }

// Avoided reports whether the replica's recent failures still send requests elsewhere.
func (r *Replica) Avoided() bool {
	now := r.router.now()
	return r.suspect(now) || r.penalty(now) > 0
}

// ProgressSince reports whether the replica has sent part of a good answer since t.
func (r *Replica) ProgressSince(t time.Time) bool { return r.progressAt.Load() > r.clock(t) }

// SucceededSince reports whether the replica has given a whole good answer since t.
func (r *Replica) SucceededSince(t time.Time) bool { return r.successAt.Load() > r.clock(t) }

// FailedHandoffs counts the handoffs that the replica has had a part in failing since its last success.
func (r *Replica) FailedHandoffs() int { return int(r.failedHandoffs.Load()) }

func (r *Replica) recordSuccess(now time.Time) {
	r.progressAt.Store(r.clock(now))
	r.successAt.Store(r.clock(now))
	r.failures.Store(0)
	r.resets.Store(0)
	if r.Role != Converged {
		r.failedHandoffs.Store(0)
		r.suspectUntil.Store(0)
	}
}

func (r *Replica) recordFailure() {
	r.failureAt.Store(r.clock(r.router.now()))
	r.failures.Add(1)
}

// recordError leaves ejection to a health check, since the request may be to blame.
func (r *Replica) recordError() {
	r.recordFailure()
	r.Monitor.CheckSoon()
}

func (r *Replica) recordReset(err error) {
	r.recordError()
	r.Monitor.Failing("requests", int(r.resets.Add(1)), err)
}

func (r *Replica) recordHandoff(present bool) {
	if !present {
		r.suspectUntil.Store(r.clock(r.router.now().Add(suspicionLife)))
	}
	r.Monitor.HandoffChecked(present)
}

// recordFailedHandoff blames the replica only once its partner is ruled out: when it has failed with
// two partners, or with one that has succeeded since. The error is nil for an error status, which ejects nobody.
func (r *Replica) recordFailedHandoff(partner *Replica, err error) {
	now := r.clock(r.router.now())
	r.handoffMu.Lock()
	inRow := int(r.failedHandoffs.Add(1))
	if inRow == 1 {
		r.firstPartner = partner
		r.failingSince = now
		r.atFault = false
	}
	r.atFault = r.atFault || partner != r.firstPartner || partner.successAt.Load() > r.failingSince
	atFault := r.atFault
	r.handoffMu.Unlock()
	if !atFault {
		return
	}
	r.suspectUntil.Store(now + int64(suspicionLife))
	if err != nil {
		r.Monitor.Failing("handoffs", inRow, err)
	}
}

func (r *Replica) seemsHung(silentSince time.Time) bool {
	return r.router.now().Sub(silentSince) >= r.router.settings.Load().HungAfter && !r.ProgressSince(silentSince)
}
