package routing

import "math"

// LeastLoad picks the lowest load for its weight. Equals take turns, so light traffic is spread too.
// The zero value is ready to use.
type LeastLoad struct {
	ties RoundRobin
}

// Pick implements Policy.
func (l *LeastLoad) Pick(candidates []Candidate) int {
	lowest := math.Inf(1)
	for i := range candidates {
		lowest = min(lowest, relativeLoad(&candidates[i]))
	}
	return l.ties.pickAmong(candidates, func(c *Candidate) bool { return relativeLoad(c) <= lowest })
}

func relativeLoad(c *Candidate) float64 { return float64(c.Load) / c.Weight }
