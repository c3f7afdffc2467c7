package traffic

import (
	"cmp"
	"slices"

	"github.com/warmgate/warmgate/probes/result"
)

// Beside its limits, these break any SLO.
const (
	Errors  = "errors"
	Backlog = "backlog"
)

// judge holds requests to an SLO.
type judge struct {
	slo      []result.Limit
	expected int       // requests; 0 if that is unknown
	spent    []float64 // of each limit's allowance, in requests
}

// admit reports whether a request kept to every limit by itself.
func (j *judge) admit(s success) (good bool) {
	good = true
	for i, l := range j.slo {
		values := s.values(l.Metric)
		if len(values) == 0 {
			good = good && (l.Metric != tpot || s.usage.Reported)
			continue
		}
		own := spreadOf(values)
		good = good && statistic(own, l) <= l.Milliseconds
		if l.Statistic == mean {
			j.spent[i] += own.Mean / l.Milliseconds
		} else if over := slices.IndexFunc(values, func(v float32) bool { return float64(v) > l.Milliseconds }); over >= 0 {
			j.spent[i] += float64(len(values)-over) / float64(len(values)) // They are sorted by now.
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

// lost reports whether limit i would break even if all other requests took no time.
func (j *judge) lost(i int) bool {
	allowance := j.expected
	if l := j.slo[i]; l.Statistic != mean {
		allowance -= rank(j.expected, percentiles[l.Statistic])
	}
	return j.expected > 0 && j.spent[i] > float64(allowance)
}

func (j *judge) anyLost() bool {
	for i := range j.slo {
		if j.lost(i) {
			return true
		}
	}
	return false
}

func (j *judge) conclude(m *result.Measurement, kept records) {
	if len(j.slo) == 0 {
		return
	}
	spreads := map[string]*result.Spread{ttft: m.TTFT, tpot: m.TPOT, itl: m.Gap, e2e: m.E2E}
	for i, l := range j.slo {
		if spread := spreads[l.Metric]; spread == nil {
			m.Unchecked = append(m.Unchecked, nameOf(l))
		} else if statistic(spread, l) > l.Milliseconds || m.EndedEarly && j.lost(i) {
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

// generatorBound is true if this process ran out of sockets, or sent late by over a tenth of the latency that lag distorts.
func generatorBound(m result.Measurement) bool {
	const share, usualLag, rareLag = 0.1, 10, 50
	if OutOfSockets(m) {
		return true
	}
	latency := m.TTFT
	if m.Arrivals == Concurrency {
		latency = m.E2E // Here lag is a seat left empty.
	}
	return latency != nil && (m.Lag.P90 > max(usualLag, share*latency.P90) || m.Lag.P99 > max(rareLag, share*latency.P99))
}
