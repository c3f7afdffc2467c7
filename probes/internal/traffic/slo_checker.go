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
	expected int       // requests; 0 if that is unknown
	spent    []float64 // for each limit, how much of its allowance is used up, in requests
}

// record counts a request against each limit's allowance, and reports whether the request itself kept to every limit.
func (c *sloChecker) record(s success) (good bool) {
	good = true
	for i, l := range c.limits {
		values := s.values(l.Metric)
		if len(values) == 0 {
			good = good && (l.Metric != tpot || s.usage.Reported)
			continue
		}
		own := spreadOf(values)
		good = good && statistic(own, l) <= l.Milliseconds
		if l.Statistic == mean {
			c.spent[i] += own.Mean / l.Milliseconds
		} else if over := slices.IndexFunc(values, func(v float32) bool { return float64(v) > l.Milliseconds }); over >= 0 {
			c.spent[i] += float64(len(values)-over) / float64(len(values)) // spreadOf has sorted the values.
		}
	}
	return good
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
	allowance := c.expected
	if l := c.limits[i]; l.Statistic != mean {
		allowance -= rank(c.expected, percentiles[l.Statistic])
	}
	return c.expected > 0 && c.spent[i] > float64(allowance)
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
		if spread := spreads[l.Metric]; spread == nil {
			m.Unchecked = append(m.Unchecked, nameOf(l))
		} else if statistic(spread, l) > l.Milliseconds || m.EndedEarly && c.exceeded(i) {
			m.Broke = append(m.Broke, nameOf(l))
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
