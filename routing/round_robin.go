package routing

// RoundRobin takes turns in proportion to weight, spread evenly: weights 2 and 1 give a b a, not a a b.
// The zero value is ready to use.
type RoundRobin struct {
	credit []float64 // by candidate ID
}

// Pick implements Policy.
func (r *RoundRobin) Pick(candidates []Candidate) int {
	return r.pickAmong(candidates, func(*Candidate) bool { return true })
}

// pickAmong credits each eligible candidate with its share of one turn, and charges the richest for it.
func (r *RoundRobin) pickAmong(candidates []Candidate, eligible func(*Candidate) bool) int {
	total := 0.0
	for i := range candidates {
		if c := &candidates[i]; eligible(c) {
			total += c.Weight
		}
	}
	best := -1
	for i := range candidates {
		c := &candidates[i]
		if !eligible(c) {
			continue
		}
		if c.ID >= len(r.credit) {
			r.credit = append(r.credit, make([]float64, c.ID+1-len(r.credit))...)
		}
		r.credit[c.ID] += c.Weight / total
		// The margin keeps rounding errors from reordering equals.
		if best < 0 || r.credit[c.ID] > r.credit[candidates[best].ID]+1e-6 {
			best = i
		}
	}
	r.credit[candidates[best].ID]--
	return best
}
