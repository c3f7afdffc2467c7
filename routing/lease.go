package routing

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/warmgate/warmgate/inference"
)

// Lease is a request's hold on its replicas, from [Router.Pick] until Done. Its methods are for one
// goroutine, except that a prefill leg that runs beside its decoder may report from another.
type Lease struct {
	router  *Router
	request *Request
	constraints
	prompt  *promptKeys // nil unless caches matter, and once no retry can follow
	session uint64      // 0 for none
	turn    *turn       // nil unless caches matter and the prompt is long
	retries retryCount
	moves   moves

	// These are guarded by the router's lock.
	takesTurns  bool       // with other tenants, and so keeps off busy replicas
	queueIsFull bool       // set only for its first placement
	preferred   preference // the result of its last placement
	charge      charge

	allowance allowance

	// faults wait for the request to show who is to blame. They are guarded by the router's lock.
	faults    []fault
	hasFaults atomic.Bool

	// The present attempt.
	target, prefill *Reservation
	inHandoff       bool // the target is a decoder that depends on the prefill's blocks
	prefillEnded    time.Time

	// held lists the reservations that count as load. It is guarded by the router's lock.
	held      []*Reservation
	heldArray [2]*Reservation
	first     Reservation // most requests need no other, and so allocate none
	// holdsBlocks is the prefill that has finished, until its decoder has answered.
	holdsBlocks *Replica
}

// Target is the replica whose answer goes to the client.
func (l *Lease) Target() *Reservation { return l.target }

// Prefill is the replica that prefills for the target, or nil if the target does that itself.
func (l *Lease) Prefill() *Reservation { return l.prefill }

// Searching reports that the request is for a stored response whose replica
// is unknown. A 404 is then a harmless [Failure], and not the answer.
func (l *Lease) Searching() bool { return l.searching }

// begin starts an attempt.
func (l *Lease) begin(p placement) {
	l.target, l.prefill = p.target, p.prefill
	l.inHandoff = p.prefill != nil

	record, prefiller := &l.request.Record, p.target
	record.Attempts++
	record.Replica = p.target.Replica.Name
	record.Prefill = ""
	record.PrefillTime = 0
	if p.prefill != nil {
		prefiller = p.prefill
		record.Prefill = p.prefill.Replica.Name
	}
	record.Policy = prefiller.policy
	record.Prediction = prefiller.prediction()
	record.LocalPrefill = p.localPrefill
	if record.Policy == byResponse && p.target.Replica.Role == Decode && l.request.API == inference.Responses {
		record.LocalPrefill = localResponse
	}
}

// PrefillDone ends the prefill leg, and with it the prefill's load. For a leg
// that succeeded, it returns the prediction with the engine's own count.
func (l *Lease) PrefillDone(outcome Outcome) (prediction Prediction) {
	r, prefill, now := l.router, l.prefill, l.router.now()
	if outcome.Cause == "" {
		prefill.recordFirstText(now) // The prefill's success is recorded later, when its decoder answers.
		prediction = prefill.checkPrediction(outcome)
		l.prefillEnded = now
		l.request.Record.PrefillTime = max(now.Sub(prefill.sent), 1)
		if !prefill.Engine.Protocol.Traits().Concurrent {
			l.holdsBlocks = prefill.Replica
			l.holdsBlocks.handoffs.Add(1)
		}
	}
	r.withLock(func() {
		if outcome.Cause == "" {
			prefill.prefilled(now)
			prefill.recordServed(outcome, now)
			prefill.observeTiers(outcome.Usage, now)
		}
		if l.turn != nil {
			l.turn.prefilled = prediction
		}
		l.release(prefill, now)
	})
	return prediction
}

// CheckHandoff takes whether the prefill's reply had the parameters that its decoder needs, and reports whether the
// decoder is to be sent the request. Without them it must do the prefill again, which the settings may refuse.
func (l *Lease) CheckHandoff(present bool) (proceed bool) {
	l.prefill.Replica.recordHandoff(present)
	if present {
		return true
	}
	if l.router.settings.Load().RequirePrefill {
		return false
	}
	l.inHandoff = false
	l.request.Record.LocalPrefill = localNoHandoff
	return true
}

// AnswerFromPrefill makes the prefill the target, because its reply is the client's, and releases the decoder.
func (l *Lease) AnswerFromPrefill() {
	l.keepOnly(l.prefill)
	l.inHandoff = false
}

// keepOnly makes one leg the target, and releases the other.
func (l *Lease) keepOnly(kept *Reservation) {
	other := l.prefill
	if kept == l.prefill {
		other = l.target
	}
	if other != nil && other != kept {
		l.router.withLock(func() { l.release(other, l.router.now()) })
	}
	l.target = kept
	l.request.Record.Replica = kept.Replica.Name
}

// Answering notes that the answer has begun, so that no retry can follow. A stream then holds nothing of its prompt.
func (l *Lease) Answering() {
	l.target.answering.Store(true)
	l.endHandoff()
	if l.prompt != nil {
		l.router.withLock(l.forgetPrompt)
	}
}

func (l *Lease) endHandoff() {
	if l.holdsBlocks != nil {
		l.holdsBlocks.handoffs.Add(-1)
		l.holdsBlocks = nil
	}
}

// forgetPrompt is called under the lock, since other requests compare their prompts with this one.
func (l *Lease) forgetPrompt() {
	for _, res := range l.held {
		res.leaveStarting()
	}
	if l.prompt != nil {
		l.prompt.recycle()
		l.prompt = nil
	}
}

// FirstToken notes a stream's first generated text.
func (l *Lease) FirstToken(now time.Time) {
	l.request.Record.TTFT = max(now.Sub(l.request.Arrived), 1)
	if l.inHandoff {
		l.prefill.Replica.recordSuccess(now)
	}
	l.target.recordFirstText(now)
	l.settleFaults(true)
	if l.target.rank == nil && !l.router.settings.Load().Tenants.Several {
		return
	}
	l.router.withLock(func() {
		l.target.prefilled(now)
		l.target.countStreaming()
		l.router.fillSlots(l.target.Replica, now)
	})
}

// Done ends the request, however it went, and completes its [Record]. It must be called exactly once.
func (l *Lease) Done(outcome Outcome) {
	request, record, now := l.request, &l.request.Record, l.router.now()
	defer l.giveBack(now, true)
	record.Outcome = outcome
	record.Duration = now.Sub(request.Arrived)
	record.Tokens = l.countTokens(outcome)
	served := l.target != nil && outcome.succeeded()
	l.settleFaults(served)
	if l.target == nil || l.moves.moved {
		return // A retry found no replica, or another has had the answer.
	}
	l.countFinished()
	if l.inHandoff && record.TTFT > 0 && record.PrefillTime > 0 {
		record.HandoffTime = max(request.Arrived.Add(record.TTFT).Sub(l.prefillEnded), 1)
	}
	if served && l.target.usesModel {
		l.target.Replica.recordSuccess(now)
		if l.inHandoff && record.TTFT == 0 {
			l.prefill.Replica.recordSuccess(now)
		}
	}
	if l.prefill == nil {
		record.Prediction = l.target.checkPrediction(outcome)
	}
}

// giveBack releases all that the lease still holds, on whichever path the request has left it.
// If ended is set, the request's record is complete.
func (l *Lease) giveBack(now time.Time, ended bool) {
	l.settle(now, ended)
	l.endHandoff()
	l.router.withLock(func() {
		l.forgetPrompt()
		l.router.endTurn(l, now)
		l.settleCharge()
		if outcome := l.request.Record.Outcome; ended && outcome.succeeded() && slices.Contains(l.held, l.target) {
			l.target.recordServed(outcome, now)
			l.target.observeTiers(outcome.Usage, now)
		}
		for len(l.held) > 0 {
			l.release(l.held[0], now)
		}
		l.freeKeptSlots(now)
		if ended {
			l.router.decisions.close(l.request)
		}
	})
}
