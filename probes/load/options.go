package load

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/warmgate/warmgate/internal/human"
	"github.com/warmgate/warmgate/probes/internal/traffic"
	"github.com/warmgate/warmgate/probes/result"
)

// The values of options that are not given.
const (
	DefaultConcurrency = 8
	DefaultDuration    = 30 * time.Second
	DefaultMaxRate     = 10_000
	// sessionsDuration is longer, since a session's turns are some 20 s apart.
	sessionsDuration  = 10 * time.Minute
	simulatedDuration = 3 * time.Second
	// SimulatedScale and SimulatedSpeed fit many turns of a session into a simulated step.
	SimulatedScale = 0.02
	SimulatedSpeed = 100
)

// Options are the settings that only this probe has. Zero values take defaults.
type Options struct {
	URL     string // of any server, in place of the setup's engines and our router
	Routing string

	Workload result.Workload
	Trace    string // a file, in place of Workload
	Sessions string // a file or a folder, likewise

	// One of these lists gives the steps. With none, an SLO is searched for.
	// Sessions take Concurrencies, and may have one speed besides.
	Rates, Speeds []float64
	Concurrencies []int
	Arrivals      string // at a rate: "poisson" or "constant"

	Requests int // of a step
	Duration time.Duration
	Seed     uint64
	SLO      string
	MaxRate  float64 // of a search
}

// schedule is the validated options.
type schedule struct {
	base     traffic.Options // its Pace has only Arrivals set
	paces    []result.Pace   // none for a search
	maxRate  float64
	duration time.Duration // of a step for which neither requests nor duration was given
}

func (s schedule) searches() bool { return len(s.paces) == 0 }

func (o Options) schedule(simulated bool) (s schedule, err error) {
	s = schedule{maxRate: cmp.Or(o.MaxRate, DefaultMaxRate), duration: DefaultDuration}
	s.base = traffic.Options{Requests: o.Requests, Duration: o.Duration, Seed: o.Seed}
	if o.SLO != "" {
		if s.base.SLO, err = traffic.ParseSLO(o.SLO); err != nil {
			return s, fmt.Errorf("--slo: %w", err)
		}
	}
	if s.base.Workload, err = o.workload(simulated); err != nil {
		return s, err
	}
	if traffic.HasSessions(s.base.Workload) {
		s.duration = sessionsDuration
		o.Speeds = nil // The workload has taken it.
		if s.base.Sessions, err = traffic.ReadSessions(s.base.Workload, o.Seed); err != nil {
			return s, err
		}
	}
	if simulated {
		s.duration = simulatedDuration
	}
	if s.base.Pace.Arrivals, err = human.Choose("arrivals", cmp.Or(o.Arrivals, traffic.Poisson), []string{traffic.Poisson, traffic.Constant}); err != nil {
		return s, err
	}
	s.paces = o.paces(s.base)
	switch validMax := s.maxRate > 0 && s.maxRate <= traffic.MaxRate; {
	case len(o.Speeds) > 0 && len(o.Concurrencies) > 0:
		return s, errors.New("--concurrency and --speed go together only for sessions")
	case o.Arrivals != "" && !s.searches() && len(o.Rates) == 0:
		return s, errors.New("--arrivals goes with --rate, or with a search")
	case o.MaxRate != 0 && !s.searches():
		return s, errors.New("--max-rate bounds a search, which is --slo with no --rate, --concurrency or --speed")
	case !validMax:
		return s, fmt.Errorf("--max-rate must be above 0, and at most %.0f", traffic.MaxRate)
	case s.searches():
		return s, traffic.Check(s.searchStep(s.maxRate, s.maxRate))
	}
	for _, pace := range s.paces {
		if err := traffic.Check(s.step(pace)); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (o Options) workload(simulated bool) (w result.Workload, err error) {
	w = o.Workload
	if w.Kind != "" {
		if w.Kind, err = human.Choose("workload", w.Kind, traffic.Kinds); err != nil {
			return w, err
		}
	}
	if o.Trace != "" {
		if w.File != "" || w.Kind != "" && w.Kind != traffic.Trace {
			return w, errors.New("--trace is a workload by itself: give no --file, and no other --workload")
		}
		w.Kind, w.File = traffic.Trace, o.Trace
	}
	if o.Sessions != "" {
		if w.File != "" || w.Kind != "" && w.Kind != traffic.Sessions {
			return w, errors.New("--sessions is a workload by itself: give no --file, no --trace, and no other --workload")
		}
		w.Kind, w.File = traffic.Sessions, o.Sessions
	}
	if traffic.HasSessions(w) {
		if len(o.Speeds) > 1 {
			return w, errors.New("sessions take one --speed: sweep --concurrency instead")
		} else if len(o.Speeds) == 1 {
			w.Speed = o.Speeds[0]
		}
		if simulated {
			w.Scale, w.Speed = cmp.Or(w.Scale, SimulatedScale), cmp.Or(w.Speed, SimulatedSpeed)
		}
	}
	return traffic.WithDefaults(w), nil
}

func (o Options) paces(base traffic.Options) (paces []result.Pace) {
	for _, rate := range o.Rates {
		paces = append(paces, result.Pace{Arrivals: base.Pace.Arrivals, Rate: rate})
	}
	for _, n := range o.Concurrencies {
		paces = append(paces, result.Pace{Arrivals: traffic.Concurrency, Concurrency: n})
	}
	for _, speed := range o.Speeds {
		paces = append(paces, result.Pace{Arrivals: traffic.Trace, Speed: speed})
	}
	switch {
	case paces != nil || base.SLO != nil && !traffic.HasSessions(base.Workload):
		return paces
	case base.Workload.Kind == traffic.Trace:
		return []result.Pace{{Arrivals: traffic.Trace, Speed: 1}}
	default:
		return []result.Pace{{Arrivals: traffic.Concurrency, Concurrency: DefaultConcurrency}}
	}
}

// step returns the options for one step at that pace. A file of requests is sent whole, unless the user gave requests or a
// duration.
func (s schedule) step(pace result.Pace) traffic.Options {
	o := s.base
	o.Pace = pace
	if o.Requests == 0 && o.Duration == 0 && !o.SendsFile() {
		o.Duration = s.duration
	}
	return o
}

// searchStep returns the options for one step of a search. By default it lasts ten answers and has at least ten
// requests, since a queue takes that long to show. unloaded is the rate of answers when they are sent one at a time.
func (s schedule) searchStep(rate, unloaded float64) traffic.Options {
	const answers = 10
	o := s.base
	o.Pace.Rate = rate
	o.GiveUp = true
	if o.Requests == 0 && o.Duration == 0 {
		o.Duration = max(s.duration, time.Duration(answers/min(rate, unloaded))*time.Second)
	}
	return o
}
