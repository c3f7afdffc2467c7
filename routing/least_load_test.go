package routing

import "testing"

func TestLeastLoadFillsInProportionToWeight(t *testing.T) {
	var policy LeastLoad
	candidates := weighted(1, 3, .5)
	candidates[0].Load = 20
	for range 70 {
		candidates[policy.Pick(candidates)].Load++
	}
	for _, c := range candidates {
		if float64(c.Load) != 20*c.Weight {
			t.Errorf("weight %v has load %d", c.Weight, c.Load)
		}
	}
}

func TestEqualsTakeTurnsBesideABusyReplica(t *testing.T) {
	var policy LeastLoad
	candidates := weighted(9, 1, 1)
	candidates[0].Load = 1
	for turn := range 10 {
		if got := policy.Pick(candidates); got != 1+turn%2 {
			t.Fatalf("turn %d: got %d", turn, got)
		}
	}
}
