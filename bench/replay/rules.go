package main

import (
	"math"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/routing"
)

// option is a replica as a rule sees it. Warmgate is shown the Candidate alone. The other rules
// get the same index and also the server's true gauges, so none loses by a poor estimate of ours.
type option struct {
	routing.Candidate
	gauges
}

func (o option) matchedShare() float64 {
	return float64(o.Cached) / float64(max(o.Cached+o.Uncached, 1))
}

// A picker returns the index of the option that it chooses.
type picker func([]option) int

// A rule is a way to route, with fresh state for each replay.
type rule struct {
	name       string
	start      func() picker // nil for the router's own policy
	unstreamed bool
	byPrefix   bool
	maxHold    time.Duration
	routers    int // in a cluster, if over 1
}

var defaultHold = config.Default().MaxHold

var (
	ours           = rule{name: "warmgate", maxHold: defaultHold}
	oursUnstreamed = rule{name: "warmgate, nothing streamed", maxHold: defaultHold, unstreamed: true}
	roundRobin     = rule{name: "round-robin", start: func() picker { return pickBy(new(routing.RoundRobin)) }}
)

// peers are other routers' rules, as their sources and papers give them.
var peers = []rule{
	{name: "Dynamo", start: lowest(dynamo)},
	{name: "llm-d", start: lowestAmong(llmd)},
	{name: "SMG, sglang-router, vllm-router", start: lowestAmong(smg)},
	{name: "loxilb", start: lowestAmong(loxilb)},
	{name: "LMetric", start: lowest(lmetric)},
}

// simple rules have figures from an independent model, against which this one can be checked.
var simple = []rule{
	{name: "fewest in flight", start: func() picker { return pickBy(new(routing.LeastLoad)) }},
	{name: "longest match", start: lowest(func(o option) int { return o.Uncached })},
	{name: "match above 30%, else fewest in flight", start: lowestAmong(followPrefix)},
	{name: "queued + uncached + in flight", start: lowest(dynamo)},
	{name: "(queued + uncached) x (requests + 1)", start: lowest(lmetric)},
	{name: "queued + uncached", start: lowest(func(o option) int { return o.queued + o.Uncached })},
	{name: "queued + 4 x uncached", start: lowest(func(o option) int { return o.queued + 4*o.Uncached })},
}

func dynamo(o option) int  { return o.queued + o.Uncached + o.Active }
func lmetric(o option) int { return (o.queued + o.Uncached) * (o.Load + 1) }

// llmd scores the queue from 1 for the fleet's shortest to 0 for its longest.
func llmd(all []option) score {
	least, most := span(all, func(o option) int { return o.waiting })
	return func(o option) float64 {
		queue := 1 - float64(o.waiting-least)/float64(max(most-least, 1))
		free := max(1-float64(o.kvUsed)/float64(o.Capacity), 0)
		return -(3*o.matchedShare() + 2*queue + 2*free)
	}
}

func smg(all []option) score {
	least, most := span(all, func(o option) int { return o.Load })
	if most-least > 64 && float64(most) > 1.5*float64(least) {
		return inFlight
	}
	return followPrefix(all)
}

func followPrefix(all []option) score {
	for _, o := range all {
		if o.matchedShare() > 0.3 {
			return overlap
		}
	}
	return inFlight
}

// loxilb bounds load as consistent hashing does: this request counts, so some replica is always under.
func loxilb(all []option) score {
	total := 1
	for _, o := range all {
		total += o.Load
	}
	bound := 1.75 * float64(total) / float64(len(all))
	return func(o option) float64 {
		if float64(o.Load) >= bound {
			return math.Inf(1)
		}
		return overlap(o)
	}
}

func inFlight(o option) float64 { return float64(o.Load) }

// overlap prefers the longest match, and among equal matches the fewest in flight.
func overlap(o option) float64 { return float64(o.Uncached) - 1/float64(o.Load+2) }

func span(all []option, of func(option) int) (least, most int) {
	least = math.MaxInt
	for _, o := range all {
		least, most = min(least, of(o)), max(most, of(o))
	}
	return least, most
}
