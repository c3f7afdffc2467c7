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
	// Each of these is set where the answer's chunks do not show the figure.
	unknownTPOT, unknownGaps *interval
}

func newSuccess(s *stream, codes []string, began, due time.Time) success {
	between := func(from, to time.Time) float32 { return float32(milliseconds(to.Sub(from))) }
	r := record{due: between(began, due), ttft: between(due, s.first), firstAnswer: unmeasured, tpot: unmeasured, e2e: between(due, s.end)}
	if !s.firstAnswer.IsZero() {
		r.firstAnswer = between(due, s.firstAnswer)
	}
	one := success{record: r, usage: s.usage}
	one.timeTokens(s, due)
	if codes != nil {
		one.canary = checkCanary(codes, s.reasoning, s.answer)
	}
	return one
}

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
	good        int
	slo         sloChecker
	unknownGaps int // answers
}

func newTally(o Options, expected int) *tally {
	return &tally{
		m:     result.Measurement{Pace: o.Pace, Errors: map[string]int{}, FirstErrors: map[string]string{}},
		usage: inference.Usage{Reported: true}, slo: sloChecker{limits: o.SLO, expected: expected, budgets: make([]budget, len(o.SLO))},
	}
}

func (t *tally) enter(lag time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inFlight++
	t.m.PeakInFlight = max(t.m.PeakInFlight, t.inFlight)
	t.lag.add(float32(milliseconds(lag)))
}

func (t *tally) leave(after time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inFlight--
	t.busy += after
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
	t.m.Offered++
	t.m.Succeeded++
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
	if t.slo.record(s) {
		t.good++
	}
}

func (t *tally) finished() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.m.Offered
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
	m.Seconds, m.EndedEarly = elapsed.Seconds(), endedEarly
	perSecond := func(n float64) float64 { return n / max(m.Seconds, 1e-9) }
	m.RequestsPerSecond = perSecond(float64(m.Succeeded))
	m.Goodput = perSecond(float64(t.good))
	m.MeanInFlight = perSecond(t.busy.Seconds())
	if u := t.usage; u.Reported && m.Succeeded > 0 {
		m.InputTokens, m.InputTokensPerSecond = &u.Prompt, new(perSecond(float64(u.Prompt)))
		m.OutputTokens, m.OutputTokensPerSecond = &u.Completion, new(perSecond(float64(u.Completion)))
		if u.HasCached {
			m.CachedTokens = &u.Cached
		}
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
