package traffic

import (
	"cmp"
	"sync"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/probes/result"
)

type success struct {
	record
	gaps   []float32
	usage  inference.Usage
	canary result.Canaries
	ended  time.Duration // since the run began
	short  bool
	// Each of these is set where the answer's chunks do not show the figure.
	unknownTPOT, unknownGaps *interval
}

func newSuccess(s *stream, request *request, began, due time.Time) success {
	between := func(from, to time.Time) float32 { return float32(milliseconds(to.Sub(from))) }
	r := record{due: between(began, due), ttft: between(due, s.first), firstAnswer: unmeasured, tpot: unmeasured, e2e: between(due, s.end)}
	if !s.firstAnswer.IsZero() {
		r.firstAnswer = between(due, s.firstAnswer)
	}
	one := success{record: r, usage: s.usage, ended: s.end.Sub(began)}
	one.short = s.usage.Reported && s.usage.Completion < request.output
	one.timeTokens(s, due)
	if request.codes != nil {
		one.canary = checkCanary(request.codes, s.reasoning, s.answer)
	}
	return one
}

// served counts what succeeded within the window.
type served struct{ requests, good, inputTokens, outputTokens int }

// tally accumulates a measurement. It is safe for concurrent use.
type tally struct {
	mu          sync.Mutex
	m           result.Measurement
	records     records
	gaps, lag   histogram
	usage       inference.Usage // Reported if every reply had usage; HasCached if any did, since SGLang omits it on a miss
	canaries    result.Canaries
	inFlight    int
	busy        time.Duration // summed over requests
	window      window
	served      served
	warmUps     int // requests that succeeded before the window
	slo         sloChecker
	unknownGaps int // answers
}

func newTally(o Options, expected int) *tally {
	t := &tally{
		m: result.Measurement{Pace: o.Pace, Errors: map[string]int{}, FirstErrors: map[string]string{}}, window: o.window(),
		usage: inference.Usage{Reported: true}, slo: sloChecker{limits: o.SLO, expected: expected, budgets: make([]budget, len(o.SLO))},
	}
	if HasSessions(o.Workload) {
		t.m.Sessions = &result.Sessions{}
	}
	return t
}

func (t *tally) enter(sent, lag time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inFlight++
	if sent >= t.window.from {
		t.m.PeakInFlight = max(t.m.PeakInFlight, t.inFlight)
	}
	t.lag.add(float32(milliseconds(lag)))
}

func (t *tally) leave(sent, ended time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inFlight--
	t.busy += t.window.overlap(sent, ended)
}

func (t *tally) fail(e *requestError) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.m.Offered++
	t.m.Errors[e.cause]++
	t.m.FirstErrors[e.cause] = cmp.Or(t.m.FirstErrors[e.cause], e.detail)
}

func (t *tally) succeed(s success) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.ended < t.window.from {
		t.warmUps++
		return
	}
	t.m.Offered++
	t.m.Succeeded++
	if s.short {
		t.m.Short++
	}
	t.records.add(s.record)
	for _, gap := range s.gaps {
		t.gaps.add(gap)
	}
	if s.unknownTPOT != nil {
		t.m.Untimed++
	}
	if s.unknownGaps != nil {
		t.unknownGaps++
	}
	t.usage = inference.Usage{
		Prompt: t.usage.Prompt + s.usage.Prompt, Completion: t.usage.Completion + s.usage.Completion, Cached: t.usage.Cached + s.usage.Cached,
		Reported: t.usage.Reported && s.usage.Reported, HasCached: t.usage.HasCached || s.usage.HasCached,
	}
	addCanary(&t.canaries, s.canary)
	good := t.slo.record(s)
	// An answer that comes after the window still has its latency counted, or a request that starved would not show.
	if s.ended > t.window.to {
		return
	}
	t.served.requests++
	t.served.inputTokens += s.usage.Prompt
	t.served.outputTokens += s.usage.Completion
	if good {
		t.served.good++
	}
}

func (t *tally) finished() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.warmUps + t.m.Offered
}

// sloUnreachable reports whether the SLO will break, whatever the remaining answers are.
func (t *tally) sloUnreachable() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.slo.limits) > 0 && len(t.m.Errors) > 0 || t.slo.anyExceeded()
}

func (t *tally) sum(elapsed time.Duration, endedEarly bool) result.Measurement {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.m
	m.Seconds, m.EndedEarly = t.window.overlap(0, elapsed).Seconds(), endedEarly
	perSecond := func(n float64) float64 { return n / max(m.Seconds, 1e-9) }
	m.RequestsPerSecond = perSecond(float64(t.served.requests))
	m.Goodput = perSecond(float64(t.served.good))
	m.MeanInFlight = perSecond(t.busy.Seconds())
	if u := t.usage; u.Reported && m.Succeeded > 0 {
		m.InputTokens, m.InputTokensPerSecond = &u.Prompt, new(perSecond(float64(t.served.inputTokens)))
		m.OutputTokens, m.OutputTokensPerSecond = &u.Completion, new(perSecond(float64(t.served.outputTokens)))
		if u.HasCached {
			m.CachedTokens = &u.Cached
		}
	}
	if m.Sessions != nil {
		m.Sessions = &result.Sessions{WarmUpSeconds: min(t.window.from, elapsed).Seconds(), TurnsPerMinute: 60 * m.RequestsPerSecond, HitRate: m.HitRate()}
	}
	scratch := t.records.scratch()
	m.TTFT = t.records.spreadBy(scratch, func(r record) float32 { return r.ttft })
	m.FirstAnswer = t.records.spreadBy(scratch, func(r record) float32 { return r.firstAnswer })
	m.E2E = t.records.spreadBy(scratch, func(r record) float32 { return r.e2e })
	m.Lag = t.lag.spread()
	// The answers that could be timed stand for all only if they are nine in ten.
	if m.Untimed <= m.Succeeded/10 {
		m.TPOT = t.records.spreadBy(scratch, func(r record) float32 { return r.tpot })
	}
	if t.unknownGaps <= m.Succeeded/10 {
		m.Gap = t.gaps.spread()
	}
	if t.canaries.Checked > 0 {
		m.Canaries = new(t.canaries)
	}
	m.GeneratorBound = generatorBound(m)
	t.slo.conclude(&m, t.records)
	return m
}
