package routing

import (
	"fmt"
	"time"
)

// measurements are what requests and the engine's own counters have shown of a replica since it last became healthy.
type measurements struct {
	// errorRate is the share of its recent requests that failed by its fault.
	errorRate float64
	// faultsInRow counts the certain faults since its last success, and lastFault describes the latest.
	faultsInRow int
	lastFault   string

	pace    [phases]paceSamples
	prefill prefillSample
	// slots is the most requests that it has been seen to run at once.
	slots int
	// reportsCached says that a reply has had a count of cached tokens, so that one without it had none.
	reportsCached bool
	outputPace    outputPace

	activity Activity
	// outside counts the requests that did not come through a router of this cluster.
	outside, lastOutside int
}

func (r *Replica) measure(change func(*measurements)) {
	r.measuring.Lock()
	defer r.measuring.Unlock()
	change(&r.measurements)
}

func (r *Replica) measured() (snapshot measurements) {
	r.measure(func(m *measurements) { snapshot = *m })
	return snapshot
}

// Activity is what an engine's own counters say.
type Activity struct {
	// Requests counts the sequences that run or wait in the engine, whoever sent them.
	Requests int
	// ShowsSteps says that the engine can show that it works even while it has no room for another request.
	ShowsSteps bool
	// MaxBatch is the most requests that the engine says it runs at once, or 0.
	MaxBatch int
	// WorkedAfter is the time of the reading before this one, if the counters have moved since. Otherwise it is zero.
	WorkedAfter time.Time
}

// minOutside is the fewest unexplained requests that count. A gauge and the router's own count are never of quite the same moment.
const minOutside = 2

// RecordActivity takes a reading of the engine's counters. Before is the replica's work when the reading was asked for.
func (r *Replica) RecordActivity(a Activity, before Work) {
	if !a.WorkedAfter.IsZero() {
		r.recordProgress(a.WorkedAfter)
	}
	routed := max(before.load(), r.Work().load())
	outside := a.Requests - routed
	if outside < max(minOutside, routed/4) {
		outside = 0
	}
	r.measure(func(m *measurements) {
		m.activity = a
		// A gauge lags behind the requests that have just ended, so it must say the same twice.
		m.outside = min(outside, m.lastOutside)
		m.lastOutside = outside
	})
}

// RecordSleep takes whether the engine says that it is asleep, and reports whether that is news.
func (r *Replica) RecordSleep(asleep bool) (changed bool) { return r.asleep.Swap(asleep) != asleep }

// Asleep returns what was last recorded.
func (r *Replica) Asleep() bool { return r.asleep.Load() }

// minEjectedOutside is the fewest outside requests for which round-robin, which cannot give a replica less, gives it nothing.
const minEjectedOutside = 8

func (e *Endpoint) judgeOutsideLoad(usual *baseline) *Verdict {
	r := e.Replica
	if r.outside == 0 {
		return nil
	}
	return &Verdict{
		Symptom: Busy, Reason: fmt.Sprintf("it is busy with %d requests that did not come through this router", r.outside), Share: 1,
		Ejects: r.takesTurns() && r.outside >= minEjectedOutside && float64(r.outside)/e.Weight > 2*usual.load,
	}
}
