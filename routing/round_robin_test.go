package routing

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func weighted(weights ...float64) (candidates []Candidate) {
	for id, weight := range weights {
		candidates = append(candidates, Candidate{ID: id, Weight: weight})
	}
	return candidates
}

func TestTurnsFollowWeightsAndAreSpread(t *testing.T) {
	for want, candidates := range map[string][]Candidate{
		"a": weighted(3), "abc": weighted(1, 1, 1), "aba": weighted(2, 1), "aabacaa": weighted(.5, .1, .1),
	} {
		for _, policy := range []Policy{new(RoundRobin), new(LeastLoad), new(LowestCost)} {
			for turn := range 10_000 {
				if got := byte('a' + policy.Pick(candidates)); got != want[turn%len(want)] {
					t.Fatalf("%T, turn %d of %s: got %c", policy, turn, want, got)
				}
			}
		}
	}
}

func TestSharesStayFairAsCandidatesComeAndGo(t *testing.T) {
	random, all := rand.New(rand.NewPCG(1, 2)), weighted(1, 1, 2, 5, .25, 1)
	var policy RoundRobin
	owed := make([]float64, len(all))
	for range 20_000 {
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		present, total := all[:1+random.IntN(len(all))], 0.0
		for _, c := range present {
			total += c.Weight
		}
		for _, c := range present {
			owed[c.ID] += c.Weight / total
		}
		owed[present[policy.Pick(present)].ID]--
		if slices.ContainsFunc(owed, func(turns float64) bool { return math.Abs(turns) > 2 }) {
			t.Fatalf("turns owed: %.2f", owed)
		}
	}
}

func TestPickDoesNotAllocate(t *testing.T) {
	candidates := weighted(1, 2, 3)
	for _, policy := range []Policy{new(RoundRobin), new(LeastLoad), new(LowestCost)} {
		if n := testing.AllocsPerRun(100, func() { policy.Pick(candidates) }); n != 0 {
			t.Errorf("%T: %v allocations", policy, n)
		}
	}
}
