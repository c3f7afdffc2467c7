package kvcache

import (
	"cmp"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// defaultPrice stands until loads have been timed. It is cautious: host memory is commonly over ten times as fast as prefill.
var defaultPrice = [tiers]float64{Host: 0.5, Storage: 0.75}

const (
	// noGain is the price from which a tier cannot be told from one that is no faster than prefill.
	noGain = 0.9
	// leastCharged lets the GPU win against the fastest of tiers.
	leastCharged = 0.01
	// loadMemory is about how many loads a price rests on, and defaultLoads how many the default counts for at first.
	loadMemory, defaultLoads = 16, 2
	// clearRatio is how many times the doubt in its time a request's own tokens must be.
	clearRatio = 2
	// One load counts for a price within these bounds.
	leastPrice, greatestPrice = -1, 3
)

// Served describes a request that an engine with a lower tier has answered.
type Served struct {
	// Expected is the tokens that were predicted to be in each tier, and Loaded those of them that were hits.
	Expected, Loaded ByTier
	// Took is the time from the request's turn in the engine until it had computed that many tokens of the
	// prompt, and generated that many more than its first. It is 0 if it is unknown.
	Took                time.Duration
	Computed, Generated int
	// Doubt is how far off Took may be, in tokens of prefill, since an engine works on several requests in one step.
	Doubt int
}

// loadCosts measures what a token from each lower tier costs, beside one that is prefilled.
type loadCosts struct {
	prices [tiers]atomic.Uint64 // the bits of a float64; 0 for the default

	mu      sync.Mutex
	compute computeTime
	// loading is the time that a load takes over the time that its prefill would, and found the share of expected tokens that were hits.
	loading, found [tiers]average
	timed          [tiers]atomic.Int64
}

// Price returns what a token that the index has in a tier costs, as a share of its prefill. It is over 0, and 1 for a
// tier that gains nothing. It allows for the tokens that turn out not to be there.
func (x *Index) Price(t Tier) float64 {
	return cmp.Or(math.Float64frombits(x.costs.prices[t].Load()), defaultPrice[t])
}

// TimedLoads returns how many loads from a tier have gone into its price.
func (x *Index) TimedLoads(t Tier) int64 { return x.costs.timed[t].Load() }

// Observe learns the prices from a request. One that loaded nothing shows what prefill takes.
func (x *Index) Observe(s Served) {
	c := &x.costs
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case s.Took <= 0:
	case s.Loaded.Sum() > 0:
		c.timeLoad(s)
	case s.Computed >= clearRatio*s.Doubt:
		c.compute.add(s.Computed, s.Generated, s.Took.Seconds())
	}
	for t := range tiers {
		if s.Expected[t] == 0 {
			continue
		}
		c.found[t].add(float64(s.Loaded[t])/float64(s.Expected[t]), float64(s.Expected[t]), 1)
		price := 1 - c.found[t].mean*(1-max(c.loading[t].or(defaultPrice[t]), leastCharged))
		if price >= noGain {
			price = 1
		}
		c.prices[t].Store(math.Float64bits(price))
	}
}

// timeLoad charges the time that computing does not explain to the slowest tier that the request used.
func (c *loadCosts) timeLoad(s Served) {
	t, computing := Host, c.compute.of(s.Computed, s.Generated)
	if s.Loaded[Storage] > 0 {
		t = Storage
		computing += c.compute.perPrompt * float64(s.Loaded[Host]) * c.loading[Host].or(defaultPrice[Host])
	}
	saved := c.compute.perPrompt * float64(s.Loaded[t])
	if saved == 0 || 2*saved < computing {
		return // Prefill is yet to be timed, or so short a load is lost in the error of the rest.
	}
	price := (s.Took.Seconds() - computing) / saved
	// A load that other requests may have disturbed counts only if it was slow even without them.
	if doubt := float64(s.Doubt) / float64(s.Loaded[t]); clearRatio*doubt > 1 && price-doubt < noGain {
		return
	}
	// Many things can hold a request up, so one that took far longer than expected counts only if the next ones do too.
	expected := computing + saved*max(c.loading[t].or(defaultPrice[t]), leastCharged)
	trust := min(2*expected/s.Took.Seconds(), 1)
	c.loading[t].add(min(max(price, leastPrice), greatestPrice), trust*trust*float64(s.Loaded[t]), defaultPrice[t])
	c.timed[t].Add(1)
}

// average is a moving mean of the latest loads, each weighted by its tokens.
type average struct {
	mean, weight float64
}

func (a *average) add(value, tokens, initial float64) {
	if a.weight == 0 {
		*a = average{initial, defaultLoads * tokens}
	}
	a.weight = (1-1.0/loadMemory)*a.weight + tokens
	a.mean += (value - a.mean) * tokens / a.weight
}

func (a *average) or(initial float64) float64 {
	if a.weight == 0 {
		return initial
	}
	return a.mean
}
