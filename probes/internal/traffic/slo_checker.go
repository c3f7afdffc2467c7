package traffic

import (
	"cmp"
	"slices"

	"github.com/warmgate/warmgate/probes/result"
)

// Failed requests and a growing backlog break any SLO, whatever its limits.
const (
	Errors  = "errors"
	Backlog = "backlog"
)

// sloChecker checks requests against an SLO.
type sloChecker struct {
	limits   []result.Limit
	expected int      // requests; 0 if that is unknown
	budgets  []budget // for each limit
}

// budget is how much of a limit's allowance is used up, in requests.
type budget struct {
	spent float64
	// atRisk is what the requests whose figure is unknown may have spent besides.
	atRisk           float64
	requests, unsure int
}

// record counts a request against each limit's allowance, and reports whether the request itself kept to every limit.
func (c *sloChecker) record(s success) (good bool) {
	good = true
	for i, l := range c.limits {
		b := &c.budgets[i]
		if within := s.unknown(l.Metric); within != nil {
			good = good && within.high <= l.Milliseconds
			b.requests++
			b.unsure++
			b.spent += cost(l, within.low)
			b.atRisk += cost(l, within.high) - cost(l, within.low)
		} else if values := s.values(l.Metric); len(values) > 0 {
			good = good && statistic(spreadOf(values), l) <= l.Milliseconds
			b.requests++
			var sum float64
			for _, value := range values {
				sum += cost(l, float64(value))
			}
			b.spent += sum / float64(len(values))
		}
	}
	return good
}

// cost is how much of a limit's allowance a request with this figure uses.
func cost(l result.Limit, ms float64) float64 {
	switch {
	case l.Statistic == mean:
		return ms / l.Milliseconds
	case ms > l.Milliseconds:
		return 1
	default:
		return 0
	}
}

// allowance is the most that so many requests may cost together.
func allowance(l result.Limit, requests int) float64 {
	if l.Statistic == mean {
		return float64(requests)
	}
	return float64(requests - rank(requests, percentiles[l.Statistic]))
}

func (s success) unknown(metric string) *interval {
	switch metric {
	case tpot:
		return s.unknownTPOT
	case itl:
		return s.unknownGaps
	default:
		return nil
	}
}

func (s success) values(metric string) []float32 {
	switch {
	case metric == ttft:
		return []float32{s.ttft}
	case metric == e2e:
		return []float32{s.e2e}
	case metric == itl:
		return s.gaps
	case s.tpot != unmeasured:
		return []float32{s.tpot}
	default:
		return nil
	}
}

// exceeded reports whether limit i would break even if all remaining requests took no time.
func (c *sloChecker) exceeded(i int) bool {
	return c.expected > 0 && c.budgets[i].spent > allowance(c.limits[i], c.expected)
}

func (c *sloChecker) anyExceeded() bool {
	for i := range c.limits {
		if c.exceeded(i) {
			return true
		}
	}
	return false
}

func (c *sloChecker) conclude(m *result.Measurement, kept records) {
	if len(c.limits) == 0 {
		return
	}
	spreads := map[string]*result.Spread{ttft: m.TTFT, tpot: m.TPOT, itl: m.Gap, e2e: m.E2E}
	for i, l := range c.limits {
		b, spread := c.budgets[i], spreads[l.Metric]
		broke := spread != nil && statistic(spread, l) > l.Milliseconds
		unchecked := spread == nil
		if b.unsure > 0 {
			// The spread leaves those requests out, so it can neither break the limit nor meet it.
			allowed := allowance(l, b.requests)
			unchecked = broke || b.spent+b.atRisk > allowed
			broke = b.spent > allowed
		}
		switch {
		case broke || m.EndedEarly && c.exceeded(i):
			m.Broke = append(m.Broke, nameOf(l))
		case unchecked:
			m.Unchecked = append(m.Unchecked, nameOf(l))
		}
	}
	if len(m.Errors) > 0 {
		m.Broke = append(m.Broke, Errors)
	}
	if m.Rate > 0 && backlogGrows(slices.Concat(kept...)) {
		m.Broke = append(m.Broke, Backlog)
	}
}

func statistic(s *result.Spread, l result.Limit) float64 {
	switch l.Statistic {
	case "p50":
		return s.P50
	case "p90":
		return s.P90
	case "p99":
		return s.P99
	default:
		return s.Mean
	}
}

// backlogGrows finds a rate that meets its limits only because the step was short. A server that gets 5% more than
// it can serve makes each second's requests wait 50 ms longer than the last's. The first quarter is left to settle.
func backlogGrows(all []record) bool {
	const fewest, slope, factor = 10, 0.05, 1.5
	n := len(all) / 4
	if n < fewest {
		return false
	}
	slices.SortFunc(all, func(a, b record) int { return cmp.Compare(a.due, b.due) })
	median := func(quarter int) (due, wait float64) {
		part := all[quarter*n:][:n]
		return float64(part[n/2].due), (&records{part}).spreadBy(nil, func(r record) float32 { return r.ttft }).P50
	}
	from, early := median(1)
	_, middle := median(2)
	to, late := median(3)
	return early < middle && middle < late && late > factor*early && late-early > slope*(to-from)
}

// generatorBound reports whether this process was the bottleneck: it ran out of sockets, or sent late by over a tenth
// of the latency that its lag distorts.
func generatorBound(m result.Measurement) bool {
	const share, usualLag, rareLag = 0.1, 10, 50
	if OutOfSockets(m) {
		return true
	}
	latency := m.TTFT
	if m.Arrivals == Concurrency {
		latency = m.E2E // In a closed loop, lag lowers the concurrency and does not delay a first token.
	}
	return latency != nil && (m.Lag.P90 > max(usualLag, share*latency.P90) || m.Lag.P99 > max(rareLag, share*latency.P99))
}
