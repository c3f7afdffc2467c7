package routing

import "testing"

func TestEachBurdenRaisesTheCost(t *testing.T) {
	base := Candidate{Weight: 2, Load: 4, Uncached: 500, Queued: 2000, Active: 40_000, Capacity: 400_000}
	for name, burden := range map[string]func(*Candidate){
		"a longer queue":    func(c *Candidate) { c.Queued++ },
		"a shorter match":   func(c *Candidate) { c.Uncached++ },
		"another request":   func(c *Candidate) { c.Load++ },
		"longer contexts":   func(c *Candidate) { c.Active++ },
		"a smaller cache":   func(c *Candidate) { c.Capacity /= 2 },
		"a smaller replica": func(c *Candidate) { c.Weight /= 2 },
	} {
		worse := base
		burden(&worse)
		if Cost(worse) <= Cost(base) {
			t.Errorf("%s: cost %v, was %v", name, Cost(worse), Cost(base))
		}
	}
}

func TestSharedContextsThatSeemToOverfillACacheKeepTheirReplica(t *testing.T) {
	warm := Candidate{Weight: 1, Load: 10, Cached: 60_000, Uncached: 1000, Active: 600_000, Capacity: 100_000}
	cold := Candidate{Weight: 1, Load: 2, Uncached: 61_000, Active: 8000, Capacity: 100_000}
	if Cost(warm) >= Cost(cold) {
		t.Errorf("warm costs %v, cold %v", Cost(warm), Cost(cold))
	}
}

func TestUnknownCapacityAddsNoPressure(t *testing.T) {
	unknown := Candidate{Weight: 1, Load: 8, Uncached: 4000, Active: 100_000}
	vast := unknown
	vast.Capacity = 1 << 30
	if got, limit := Cost(unknown), Cost(vast); got > limit || got < limit-1 {
		t.Errorf("cost %v, and %v with a vast cache", got, limit)
	}
}
