package main

import "github.com/warmgate/warmgate/routing"

// pickBy shows one of Warmgate's own policies no more than it sees in production.
func pickBy(policy routing.Policy) picker {
	var candidates []routing.Candidate
	return func(options []option) int {
		candidates = candidates[:0]
		for _, o := range options {
			candidates = append(candidates, o.Candidate)
		}
		return policy.Pick(candidates)
	}
}

// A score is lower for a better option.
type score func(option) float64

// lowest picks by a cost that depends on the option alone.
func lowest(cost func(option) int) func() picker {
	return lowestAmong(func([]option) score {
		return func(o option) float64 { return float64(cost(o)) }
	})
}

// lowestAmong picks by a score that depends on the whole fleet. Equals take turns.
func lowestAmong(scoring func([]option) score) func() picker {
	return func() picker {
		turn := -1
		return func(options []option) int {
			turn++
			score, best := scoring(options), turn%len(options)
			for i := range options {
				if next := (turn + i) % len(options); score(options[next]) < score(options[best]) {
					best = next
				}
			}
			return best
		}
	}
}
