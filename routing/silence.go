package routing

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// This file tells a hung replica from one whose work is merely long. A replica is silent while it owes an answer, sends
// nothing to anyone and its counters stand still. A silent replica is sent a canary, which is a request for one token.
// It is hung if the canary goes unanswered too, for longer than the requests ahead of the canary could explain.

const (
	// silenceMargin multiplies the time that a replica's work is expected to keep it silent.
	silenceMargin = 3
	// These stand in for speeds that were never measured, in a whole pool. They are those of a large model on a CPU.
	unmeasuredPrefill = 20 * time.Millisecond
	unmeasuredDecode  = 100 * time.Millisecond
	// A prompt of under minTelling tokens takes a mostly fixed time, which says less than a peer's longer one.
	minTelling = 1024
)

// Silence returns for how long the replica has been silent, and the route of its latest request.
// The time is that of the last [Router.Review], and 0 if the replica was not silent.
func (r *Replica) Silence() (silent time.Duration, route string) {
	r.router.withLock(func() { silent, route = r.silence, r.lastRoute })
	return silent, route
}

// CanarySent notes that a silent replica has been sent a request that takes it next to no work.
func (r *Replica) CanarySent() {
	if r.canarySince.Load() <= r.progressAt.Load() {
		r.canarySince.Store(r.clock(r.router.now()))
	}
}

// CanaryAnswered ends the replica's silence. Served says that the canary was not merely refused.
func (r *Replica) CanaryAnswered(served bool) {
	r.router.withLock(func() {
		if served {
			r.recordOvertaking(r.reservations.last, r.canarySince.Load())
		}
		r.recordProgress(r.router.now())
		r.silence = 0
	})
}

// recordOvertaking takes a request that was sent at the given time and has been served. Engines start requests in
// order, so those before it that have not ended must be running beside it. The caller holds the lock.
func (r *Replica) recordOvertaking(from *Reservation, sentAt int64) {
	r.overtakenAt = r.clock(r.router.now())
	slots := 1
	for res := from; res != nil; res = res.earlier {
		if at := res.sentAt.Load(); at != 0 && at < sentAt && res.usesModel && (res.firstTextAt.Load() != 0 || !res.answering.Load()) {
			slots++
		}
	}
	r.measure(func(m *measurements) { m.slots = max(m.slots, slots) })
}

// silentSince returns when the present silence began, or 0 if the replica owes nothing. The caller holds the lock.
func (r *Replica) silentSince() int64 {
	progress, owed := r.progressAt.Load(), int64(math.MaxInt64)
	for _, at := range [...]int64{r.unansweredSince.Load(), r.canarySince.Load()} {
		if at > progress {
			owed = min(owed, at)
		}
	}
	for res := range r.reservations.sent {
		owed = min(owed, res.sentAt.Load())
		break
	}
	if owed == math.MaxInt64 {
		return 0
	}
	return max(owed, progress)
}

// judgeLongSilence tells the operator of a silence that would be a hang, if the replica's work did not explain it.
func (r *Replica) judgeLongSilence() *Verdict {
	if r.silence < r.router.settings.Load().hungAfter() {
		return nil
	}
	return &Verdict{Reason: fmt.Sprintf("it has sent nothing for %s, which its long requests may explain", roughly(r.silence)), Share: 1}
}

// judgeSilence returns nil unless the replica is hung. The caller holds the lock.
func (r *Replica) judgeSilence(m *measurements, usual *baseline, now time.Time) *Verdict {
	since, canary, clock := r.silentSince(), r.canarySince.Load(), r.clock(now)
	hungAfter := r.router.settings.Load().hungAfter()
	r.silence = 0
	if since != 0 {
		r.silence = time.Duration(clock - since)
	}
	r.silentStreams, r.silentPrompt = 0, 0
	if r.silence > hungAfter/20 {
		for res := range r.reservations.sent {
			if res.streamed {
				r.silentStreams++
			}
			if res.firstTextAt.Load() == 0 {
				r.silentPrompt = max(r.silentPrompt, res.uncached)
				res.silence = max(res.silence, time.Duration(clock-max(since, res.sentAt.Load())))
			}
		}
	}
	if canary <= r.progressAt.Load() {
		r.hungSince = 0
		return nil
	}
	if r.hungSince == 0 {
		sample := m.prefill
		if sample.tokens < minTelling && sample.tokens < usual.prefill.tokens {
			sample = usual.prefill
		}
		if !m.activity.ShowsSteps {
			sample.silence = sample.took // Only other requests can have broken that silence, and there may be none this time.
		}
		explained := sample.silenceFor(r.promptsAhead(m, canary)) + r.generationAhead(m, usual, canary)
		if r.silence < hungAfter || r.silence.Seconds() < silenceMargin*explained || time.Duration(clock-canary) < hungAfter/2 {
			return nil
		}
		r.hungSince = since
	}
	reason := fmt.Sprintf("it is hung: it has sent nothing for %s, not even to a one-token request", roughly(time.Duration(clock-r.hungSince)))
	return &Verdict{Symptom: Hung, Reason: reason, Share: leastShare, Ejects: true}
}

func roughly(d time.Duration) time.Duration {
	if d < 2*time.Second {
		return d.Round(10 * time.Millisecond)
	}
	return d.Round(time.Second)
}

// promptsAhead returns the most tokens that the replica may prefill before it shows that it works, of those sent by the given time.
func (r *Replica) promptsAhead(m *measurements, sentBy int64) int {
	longest, unseen := r.peerSilentPrompt, 0
	if r.unansweredSince.Load() > r.progressAt.Load() {
		longest = max(longest, r.abandonedTokens) // An engine finishes its step even if the client has left.
	}
	for res := range r.reservations.sent {
		switch {
		case res.sentAt.Load() > sentBy || res.firstTextAt.Load() != 0:
		case res.streamed || m.activity.ShowsSteps:
			longest = max(longest, res.uncached)
		default:
			unseen += res.uncached // Nothing shows when its prefill ends.
		}
	}
	return longest + unseen
}

// generationAhead returns the seconds for which unstreamed answers may keep the canary waiting for a slot, unseen.
func (r *Replica) generationAhead(m *measurements, usual *baseline, canary int64) float64 {
	if m.activity.ShowsSteps {
		return 0
	}
	// Other routers' requests may be running, and of any length, except for the streams on which those hear nothing either.
	// A reported batch size shows no more than room for a canary beside one request, since several can fill the cache.
	free := max(m.slots, min(m.activity.MaxBatch, 2), 1) - max(int(r.peerInFlight.Load())-r.peerSilentStreams, 0)
	shortest := math.Inf(1)
	for res := range r.reservations.sent {
		if free <= 0 || res.streamed || res.sentAt.Load() > canary {
			break
		}
		free--
		if res.maxTokens > 0 {
			shortest = min(shortest, float64(res.maxTokens))
		}
	}
	if free > 0 {
		return 0
	}
	_, own := m.pace[unstreamed].recent(canary)
	return shortest * cmp.Or(own, usual.pace[unstreamed], unmeasuredDecode.Seconds())
}
