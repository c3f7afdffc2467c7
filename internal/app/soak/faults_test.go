package soak_test

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
)

const (
	// biteWait is how long a fault waits for a request to meet it.
	biteWait  = time.Second
	hurryTime = 5 * time.Second
)

// A fault strikes, lasts for a while and is mended. It reports whether it was seen to take effect.
type fault struct {
	name   string
	strike func(blow) bool
}

// blow is what the seed chose for one fault.
type blow struct {
	*world
	engine *engine
	lasts  time.Duration
	number int // from 1 to 8
}

var engineFaults = []fault{
	{"kill and restart", blow.kill},
	{"stall", func(b blow) bool { return b.set(sim.Faults{Stall: true}, b.stalled) }},
	{"stall in a stream", func(b blow) bool { return b.set(sim.Faults{StallAfter: b.number}, b.stalled) }},
	{"reset", func(b blow) bool { return b.set(sim.Faults{Reset: true}, b.requests) }},
	{"500", func(b blow) bool { return b.set(sim.Faults{Status: http.StatusInternalServerError}, b.requests) }},
	{"503", func(b blow) bool { return b.set(sim.Faults{Status: http.StatusServiceUnavailable}, b.requests) }},
	{"cut", func(b blow) bool { return b.set(sim.Faults{CutAfter: b.number}, b.broken) }},
	{"error event", func(b blow) bool { return b.set(sim.Faults{ErrorAfter: b.number}, b.broken) }},
	{"hang", func(b blow) bool { return b.set(sim.Faults{Hang: true}, b.requests) }},
	{"sleep", func(b blow) bool { return b.set(sim.Faults{Asleep: true}, b.requests) }},
	{"slowdown", func(b blow) bool { return b.set(sim.Faults{Slowdown: 10}, b.requests) }},
	{"event gap", blow.dropEvents},
}

var handoffFaults = []fault{
	{"failed transfer", func(b blow) bool {
		return b.set(sim.Faults{FailTransfer: true}, func() int { return b.engine.sim().Stats().FailedTransfers })
	}},
}

var operatorFaults = []fault{{"replica removed and added", blow.remove}, {"policy changed", blow.changePolicy}, {"drain", blow.drain}}

// faultSource deals faults one after another from a shuffled deck. Each fleet has one, and so has the operator.
type faultSource struct {
	*world
	random  *rand.Rand
	faults  []fault
	deck    []int
	engines []*engine
	until   time.Time
}

func (w *world) faultSources(until time.Time) (all []*faultSource) {
	operator := &faultSource{world: w, random: w.random("operator"), faults: operatorFaults, until: until}
	for _, f := range w.fleets {
		l := &faultSource{world: w, random: w.random(f.model), faults: engineFaults, engines: f.engines, until: until}
		if f.split {
			l.faults = slices.Concat(engineFaults, handoffFaults)
		}
		all, operator.engines = append(all, l), append(operator.engines, f.engines...)
	}
	return append(all, operator)
}

func (l *faultSource) strike() {
	const longestFault, longestRest = 3 * time.Second, 6 * time.Second
	if len(l.deck) == 0 {
		l.deck = l.random.Perm(len(l.faults))
	}
	f, rest := l.faults[l.deck[0]], upTo(l.random, longestRest)
	b := blow{l.world, oneOf(l.random, l.engines), upTo(l.random, longestFault), 1 + l.random.IntN(8)}
	l.deck = l.deck[1:]
	if l.hurried() {
		b.lasts, rest = b.lasts/8, 10*time.Millisecond
		if l.ledger.count(faultTally+f.name) > 0 {
			time.Sleep(rest)
			return
		}
	}
	if f.strike(b) {
		l.ledger.add(faultTally + f.name)
	}
	time.Sleep(rest)
}

// hurried says that there is time only for the faults that have yet to take effect, and briefly.
func (l *faultSource) hurried() bool { return time.Until(l.until) < hurryTime }

func (b blow) stalled() int  { return b.engine.sim().Stats().Stalled }
func (b blow) requests() int { return b.engine.sim().Stats().Requests }
func (b blow) broken() int   { return b.engine.sim().Stats().Broken }

// set gives an engine faults, and reports whether a count rose.
func (b blow) set(faults sim.Faults, count func() int) bool {
	b.engine.sim().SetFaults(faults)
	defer b.engine.sim().SetFaults(sim.Faults{})
	before := count()
	bit := within(biteWait, func() bool { return count() > before })
	time.Sleep(b.lasts)
	return bit
}

func (b blow) kill() bool {
	b.engine.sim().SetFaults(sim.Faults{StallAfter: b.number}) // So that it dies with work in hand.
	busy := within(biteWait, func() bool { return b.stalled()+b.engine.sim().Stats().Running > 0 })
	_ = b.engine.sim().Close() // Its only error is its listener's.
	time.Sleep(b.lasts)
	if err := b.engine.start(); err != nil {
		b.ledger.problem("%s did not restart: %v", b.engine.backend.Name, err)
	}
	return busy
}

func (b blow) dropEvents() bool {
	if b.engine.backend.Role == config.Decode {
		return false // Nobody follows its events.
	}
	gaps := func() int64 {
		if cache := b.routers[0].Replica(b.engine.backend.Name).Cache; cache != nil {
			return cache.Gaps
		}
		return 0
	}
	before := gaps()
	b.engine.sim().SetFaults(sim.Faults{DropEvents: true})
	b.churnCache()
	time.Sleep(b.lasts)
	b.engine.sim().SetFaults(sim.Faults{})
	b.churnCache()
	return within(biteWait, func() bool { return gaps() > before })
}

// churnCache makes an engine publish events, which a prompt that it holds would not.
func (b blow) churnCache() {
	body := `{"max_tokens":1,"prompt":"` + time.Now().String() + `, and some more words to fill a block"}`
	b.routers[0].Do(b.t.Context(), http.MethodPost, b.engine.sim().URL()+completionsAPI.path, body, "Authorization: Bearer "+engineKey)
}

// remove takes the spare of the engine's fleet. The others stay, since a removed replica's counters are deleted.
func (b blow) remove() bool {
	spare := b.engines[b.engine.config.Models[0]+"-0"]
	b.reload(func(s *settings) { s.without = spare })
	defer b.reload(func(s *settings) { s.without = nil })
	time.Sleep(b.lasts)
	state := b.routers[0].Replica(spare.backend.Name).State
	return state == "" || state == "leaving"
}

func (b blow) changePolicy() bool {
	policy := []string{"prefix", "least-load", "rr"}[b.number%3]
	b.reload(func(s *settings) { s.routing = policy })
	defer b.reload(func(s *settings) { s.routing = "" })
	time.Sleep(b.lasts)
	return b.routers[0].Status().Routing == policy
}

// drain tells one router, and sees that the other has heard.
func (b blow) drain() bool {
	told, other, name := b.routers[b.number%2], b.routers[1-b.number%2], b.engine.backend.Name
	set := func(draining bool) {
		operator, err := admin.NewClient(told.AdminAddr(), told.AdminToken())
		if err == nil {
			_, err = operator.Drain(b.t.Context(), name, draining)
		}
		if err != nil {
			b.ledger.problem("drain of %s: %v", name, err)
		}
	}
	set(true)
	defer set(false)
	heard := within(biteWait, func() bool { return other.Replica(name).State == "draining" })
	time.Sleep(b.lasts)
	return heard
}
