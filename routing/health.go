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
	// Sick says that the replica's work shows that it should be ejected. It is repeated for as long as the replica is not.
	Sick(Verdict)
	// HandoffChecked says whether a prefill's latest reply had handoff parameters.
	HandoffChecked(present bool)
}

type noMonitor struct{}

func (noMonitor) CheckSoon()               {}
func (noMonitor) Recheck() <-chan struct{} { return nil }
func (noMonitor) Unreachable(error)        {}
func (noMonitor) Sick(Verdict)             {}
func (noMonitor) HandoffChecked(bool)      {}

// passiveHealth is what requests have shown of a replica. Its times are those of Replica.clock, and 0 for never.
type passiveHealth struct {
	progressAt, successAt, failureAt atomic.Int64
	suspectUntil                     atomic.Int64
	// These count since the last success.
	failures, failedHandoffs atomic.Int32
	// These are when a request whose client has given up, and a canary, were sent. They count while they are after progressAt.
	unansweredSince, canarySince atomic.Int64

	asleep       atomic.Bool
	verdict      atomic.Pointer[Verdict]
	measuring    sync.Mutex // it may be taken under the router's lock
	measurements measurements

	// These are guarded by the router's lock.
	reservations    reservationList
	lastRoute       string // which its canaries imitate
	overtakenAt     int64  // when its slots were last counted
	placedAt        int64  // of its latest request
	silence         time.Duration
	abandonedTokens int // of the longest prompt that has gone unanswered since unansweredSince
	// These count the streams that it leaves silent, and the tokens of its longest waiting prompt, here and on other routers.
	silentStreams, peerSilentStreams int
	silentPrompt, peerSilentPrompt   int

	healthyAt   int64 // when it last became healthy
	hungSince   int64 // when the silence began, once it has been judged a hang
	slowReviews int   // in a row
	outside     int   // requests that did not come through the router
	wasSick     bool  // a verdict has asked for its ejection since it became healthy
	returnedAt  int64 // set while its share grows back

	// The rest describes the present run of failed handoffs.
	handoffMu    sync.Mutex
	firstPartner *Replica
	failingSince int64
	atFault      bool
}

// clock gives a time as nanoseconds since the router started, which fit in an atomic and stay monotonic.
func (r *Replica) clock(t time.Time) int64 { return int64(t.Sub(r.router.started)) + 1 }

// handicap returns what multiplies the replica's weight, and what adds to its load. The caller holds the lock.
func (r *Replica) handicap(now time.Time) (share float64, load int) {
	verdict := r.verdict.Load()
	if verdict == nil || verdict == &well {
		return 1, r.penalty(now)
	}
	if r.trialDue(verdict.Symptom, now) {
		return 1, r.penalty(now)
	}
	share, load = r.recoveryShare(now), r.penalty(now)+r.outside
	if verdict.Symptom != Recovering && verdict.Share < 1 {
		// Without the request itself in its load, an idle replica would win whatever its weight.
		return min(share, verdict.Share), load + 1
	}
	return share, load
}

// trialDue reports whether a replica that has been passed over for a while may compete as if it were well, since only a
// request can show that it has recovered. Counters that stand still need one too: some are only updated by the next step.
func (r *Replica) trialDue(symptom Symptom, now time.Time) bool {
	since := r.clock(now) - int64(r.router.settings.Load().hungAfter()/2)
	if r.placedAt > since || r.inFlight.Load() > 0 {
		return false
	}
	return symptom == Failing || symptom == Slow || symptom == Busy && r.progressAt.Load() < since-int64(r.router.settings.Load().hungAfter())
}

// penalty doubles with each recent failure in a row.
func (r *Replica) penalty(now time.Time) int {
	if n := r.failures.Load(); n > 0 && r.clock(now)-r.failureAt.Load() < int64(penaltyLife) {
		return 1 << min(n-1, 20)
	}
	return 0
}

// fails reports whether the replica's verdict is that requests fail on it, or never end.
func (r *Replica) fails() bool {
	symptom := r.Verdict().Symptom
	return symptom == Failing || symptom.Stopped()
}

// suspect reports whether the replica has lately failed handoffs by its own fault.
func (r *Replica) suspect(now time.Time) bool { return r.clock(now) < r.suspectUntil.Load() }

// Avoided reports whether the replica's recent failures still send requests elsewhere.
func (r *Replica) Avoided() bool {
	now := r.router.now()
	return r.suspect(now) || r.penalty(now) > 0
}

// ProgressSince reports whether the replica has shown since t that it works.
func (r *Replica) ProgressSince(t time.Time) bool { return r.progressAt.Load() > r.clock(t) }

// FailedHandoffs counts the handoffs that the replica has had a part in failing since its last success.
func (r *Replica) FailedHandoffs() int { return int(r.failedHandoffs.Load()) }

func (r *Replica) recordProgress(at time.Time) {
	if clock := r.clock(at); clock > r.progressAt.Load() {
		r.progressAt.Store(clock)
	}
}

func (r *Replica) recordSuccess(now time.Time) {
	r.recordProgress(now)
	r.successAt.Store(r.clock(now))
	r.failures.Store(0)
	r.measure(func(m *measurements) {
		m.errorRate -= m.errorRate / errorMemory
		m.faultsInRow = 0
	})
	if r.Role != Converged {
		r.failedHandoffs.Store(0)
		r.suspectUntil.Store(0)
	}
}

func (r *Replica) recordFailure() {
	r.failureAt.Store(r.clock(r.router.now()))
	r.failures.Add(1)
}

// recordError steers requests away for a moment. Whether the replica is to blame shows only when the request ends.
func (r *Replica) recordError() {
	r.recordFailure()
	r.Monitor.CheckSoon()
}

func (r *Replica) recordHandoff(present bool) {
	if !present {
		r.suspectUntil.Store(r.clock(r.router.now().Add(suspicionLife)))
	}
	r.Monitor.HandoffChecked(present)
}

// recordFailedHandoff blames the replica only once its partner is ruled out: when it has failed with
// two partners, or with one that has succeeded since.
func (r *Replica) recordFailedHandoff(partner *Replica) {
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
	if atFault {
		r.suspectUntil.Store(now + int64(suspicionLife))
	}
}
