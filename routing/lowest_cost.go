package routing

import "math"

// LowestCost picks the lowest [Cost]. Equals take turns. The zero value is ready to use.
type LowestCost struct {
	ties RoundRobin
}

// Pick implements Policy.
func (l *LowestCost) Pick(candidates []Candidate) int {
	lowest := math.Inf(1)
	for i := range candidates {
		lowest = min(lowest, Cost(candidates[i]))
	}
	return l.ties.pickAmong(candidates, func(c *Candidate) bool { return Cost(*c) <= lowest })
}
