package load

import (
	"context"
	"fmt"

	"github.com/warmgate/warmgate/probes/internal/traffic"
	"github.com/warmgate/warmgate/probes/result"
)

// series measures steps one after another. Each starts when the last answer of the one before has come.
type series struct {
	schedule
	load     *result.Load
	replicas int // how many replicas hold requests; 0 if that is unknown
	measure  func(ctx context.Context, name string, o traffic.Options) (result.Measurement, error)
	save     func() error
}

// run measures the warm-up and every step. Unless it returns an error, it leaves a verdict in the result.
func (s *series) run(ctx context.Context) error {
	var unloaded float64
	if o, needed := s.warmUp(); needed {
		m, err := s.measure(ctx, "warm-up", o)
		switch {
		case err != nil:
			return err
		case m.Interrupted:
			interrupted.apply(s.load)
			return nil
		case m.Succeeded == 0:
			failedRequests("in the warm-up", m).apply(s.load)
			return nil
		}
		unloaded = 1000 / max(m.E2E.P50, 1)
	}
	for ctx.Err() == nil {
		name, o, more := s.next(unloaded)
		if !more {
			break
		}
		m, err := s.measure(ctx, name, o)
		if err != nil {
			return err
		}
		s.record(m)
		if err := s.save(); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		interrupted.apply(s.load)
	} else {
		s.verdict().apply(s.load)
	}
	return nil
}

// warmUp returns the options for a few requests that find a refusal before a whole step is spent on it, and time the
// answers for a search to start from. With a user's file it is needed only for a search, since it would leave the
// file's first prompts in the cache.
func (s *series) warmUp() (o traffic.Options, needed bool) {
	o = s.base
	o.Pace = result.Pace{Arrivals: traffic.Concurrency, Concurrency: 1}
	o.Requests = 1
	o.Duration = 0
	o.SLO = nil
	if s.searches() {
		o.Requests = 3 // The median leaves out a slow first one.
	}
	return o, s.searches() || o.Workload.Kind != traffic.File
}

func (s *series) next(unloaded float64) (name string, o traffic.Options, more bool) {
	n := len(s.load.Steps)
	switch {
	case s.searches():
		rate, more := nextRate(s.load.Steps, unloaded, s.maxRate)
		if !more {
			return "", o, false
		}
		o = s.searchStep(rate, unloaded)
		return fmt.Sprintf("step %d, %s", n+1, describe(o.Pace)), o, true
	case n < len(s.paces):
		return fmt.Sprintf("step %d of %d, %s", n+1, len(s.paces), describe(s.paces[n])), s.step(s.paces[n]), true
	default:
		return "", o, false
	}
}

func (s *series) record(m result.Measurement) {
	l := s.load
	l.Steps = append(l.Steps, m)
	l.Subject.Simulated = l.Subject.Simulated || m.Simulated
	best, above := bracket(l.Steps)
	if best == nil || len(l.SLO) == 0 {
		return
	}
	l.Capacity = &result.Capacity{Rate: best.Rate, BrokenBy: []string{}}
	if best.Rate == 0 {
		l.Capacity.Rate = best.RequestsPerSecond
	}
	if above != nil && !above.GeneratorBound {
		l.Capacity.BrokenBy = above.Broke
	}
	if s.replicas > 0 {
		l.Capacity.InFlightPerReplica = (best.PeakInFlight + s.replicas - 1) / s.replicas
	}
}

func describe(p result.Pace) string {
	switch p.Arrivals {
	case traffic.Concurrency:
		return fmt.Sprintf("%d at once", p.Concurrency)
	case traffic.Trace:
		return fmt.Sprintf("speed %g", p.Speed)
	default:
		return fmt.Sprintf("%g requests/s", p.Rate)
	}
}
