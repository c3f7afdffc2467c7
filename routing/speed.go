package routing

import (
	"fmt"
	"slices"
	"time"

	"github.com/warmgate/warmgate/inference"
)

// A phase is a part of serving whose pace is measured. A pace is seconds for each unit of work.
type phase int

const (
	decoding   phase = iota // a stream's events of text
	prefilling              // the tokens up to a stream's first text, or to the end of a prefill leg
	unstreamed              // the tokens of an unstreamed answer
	phases
)

var phaseRules = [phases]struct {
	// slowRatio is the least that a replica must be slower than its peers to be called slow. Waits
	// for a first token differ more between well replicas than the gaps between tokens do.
	slowRatio float64
	verb      string
}{
	decoding:   {2, "generates"},
	prefilling: {3, "prefills"},
	unstreamed: {3, "answers"},
}

const (
	// A pace rests on the last paceWindow samples, if at least half of them are younger than paceLife.
	paceWindow = 12
	paceLife   = 5 * time.Minute
	// slowReviews is the number of reviews in a row that must find a replica slow, since one long prefill delays everything for a moment.
	slowReviews = 3
	// ejectionRatio is the slowness at which round-robin, which cannot give a replica less, gives it nothing.
	ejectionRatio = 4

	// A step for stepBatch requests takes about twice as long as a step for one. Beyond maxBatch, further requests only wait.
	stepBatch, maxBatch = 64, 192
	// A first token takes about as long as fixedTokens of prefill, however short the prompt, and an output token as long as outputPrice.
	fixedTokens, outputPrice = 500, 100
	// These are added to every time, so that delays which nobody would notice make no replica slow.
	unnoticedWait, unnoticedGap = 20 * time.Millisecond, time.Millisecond
)

// paceSamples is a ring of a replica's latest paces in one phase.
type paceSamples struct {
	ring [paceWindow]struct {
		pace float64
		at   int64
	}
	last int
}

// recent returns the lower quartile and the median, or zeros if there are too few samples. A replica is
// judged by its quartile, so that a few hard requests do not condemn it and a few quick ones clear it.
func (s *paceSamples) recent(now int64) (quartile, middle float64) {
	paces := make([]float64, 0, paceWindow)
	for _, sample := range s.ring {
		if sample.at != 0 && now-sample.at < int64(paceLife) {
			paces = append(paces, sample.pace)
		}
	}
	if len(paces) < paceWindow/2 {
		return 0, 0
	}
	slices.Sort(paces)
	return paces[(len(paces)-1)/4], paces[len(paces)/2]
}

// recordPace takes the time that some units of work took. It keeps
// no more than ten in a review's interval, so that the window is no mere instant on a busy replica.
func (res *Reservation) recordPace(p phase, took time.Duration, units float64, now time.Time) {
	r := res.Replica
	if res.sequences > 1 && res.lease.request.API != inference.Other {
		return // Several choices take less time for each token than one.
	}
	clock, gap := r.clock(now), int64(r.router.settings.Load().reviewInterval()/10)
	batch := min(r.Work().load()/max(res.Ranks, 1), maxBatch)
	r.measure(func(m *measurements) {
		s := &m.pace[p]
		last := s.ring[s.last].at
		if last != 0 && clock-last < gap {
			return
		}
		s.last = (s.last + 1) % paceWindow
		s.ring[s.last].pace = took.Seconds() / units / (1 + float64(batch)/stepBatch)
		s.ring[s.last].at = clock
	})
}

// RecordTexts notes that a stream has had that many events of text so far. It is to be called
// several times a second while events come, since that shows that the replica works.
func (res *Reservation) RecordTexts(texts int, now time.Time) {
	if !res.usesModel {
		return
	}
	res.Replica.recordProgress(now)
	// Each sample is twice as long as the last, so that no one stream fills the window.
	if res.sampledTexts > 0 && texts < 2*res.sampledTexts {
		return
	}
	if more := texts - res.sampledTexts; res.sampledTexts > 0 {
		res.recordPace(decoding, now.Sub(res.sampledAt)+time.Duration(more)*unnoticedGap, float64(more), now)
	}
	res.sampledTexts, res.sampledAt = texts, now
}

// recordFirstText notes that the leg's prefill is over.
func (res *Reservation) recordFirstText(now time.Time) {
	res.firstTextAt.Store(res.Replica.clock(now))
	res.Replica.recordProgress(now)
	if res.uncached > 0 && res.sentAt.Load() != 0 {
		res.recordPace(prefilling, now.Sub(res.sent)+unnoticedWait, float64(fixedTokens+res.uncached+res.ticket.ahead), now)
	}
}

// recordServed learns from a leg that has succeeded. The caller holds the lock.
func (res *Reservation) recordServed(outcome Outcome, now time.Time) {
	r, usage, sentAt := res.Replica, outcome.Usage, res.sentAt.Load()
	if !res.usesModel || sentAt == 0 {
		return
	}
	var tokens int
	var leastTime time.Duration
	switch {
	case res.uncached == 0:
	case usage.HasCached:
		tokens = usage.Prompt - usage.Cached
	case res.rank != nil && res.match.exact():
		tokens = res.uncached
	default:
		tokens = min(res.uncached, maxUnconfirmed)
		leastTime = time.Duration(tokens) * unconfirmedPrefill
	}
	began := res.firstTextAt.Load()
	if began == 0 {
		began = r.clock(now)
		units := 1 + float64(usage.Completion) + float64(res.uncached)/outputPrice
		if usage.Reported || res.lease.request.API == inference.Other {
			res.recordPace(unstreamed, now.Sub(res.sent)+unnoticedWait, units, now)
		}
	}
	if res.earlier != nil && r.clock(now)-r.overtakenAt > int64(r.router.ReviewInterval()) {
		r.recordOvertaking(res.earlier, sentAt)
	}
	if tokens > 0 {
		took := max(time.Duration(began-sentAt), leastTime)
		// A review sees a silence up to one interval before it ends.
		silence := min(took, res.silence+r.router.settings.Load().reviewInterval())
		r.measure(func(m *measurements) { m.prefill.add(prefillSample{tokens, took, silence, began}) })
	}
}

// judgeSpeed returns nil unless the replica is slow. The caller holds the lock.
func (e *Endpoint) judgeSpeed(m *measurements, usual *baseline, now time.Time) *Verdict {
	r := e.Replica
	// A lower weight is the operator's word that the replica is slower.
	expected := max(usual.weight/e.Weight, 1)
	slowness, verb := 0.0, ""
	for p, rule := range phaseRules {
		own, _ := m.pace[p].recent(r.clock(now))
		if usual.pace[p] == 0 {
			continue
		}
		if ratio := own / usual.pace[p]; ratio >= rule.slowRatio*expected && ratio > slowness {
			slowness, verb = ratio, rule.verb
		}
	}
	if slowness == 0 {
		r.slowReviews = 0
		return nil
	}
	r.slowReviews++
	if r.slowReviews < slowReviews {
		return nil
	}
	return &Verdict{
		Symptom: Slow, Reason: fmt.Sprintf("it %s %.1f times as slowly as its peers", verb, slowness),
		Share: max(expected/slowness, leastShare), Ejects: r.takesTurns() && slowness >= ejectionRatio*expected,
	}
}
