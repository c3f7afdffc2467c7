package routing

// Candidate is a replica that could take the request now.
type Candidate struct {
	// ID tells replicas apart between calls. IDs are small and dense: policies index slices by them.
	ID int
	// Weight is the replica's share of traffic relative to the others', which its [Verdict] may have lowered. It is positive.
	Weight float64
	// Load is the number of sequences that the replica is serving, whoever sent them.
	Load int

	// Cached and Uncached divide this request's prompt into the tokens that the replica holds
	// and those that it would have to prefill. Tokens in a lower cache tier are shared between
	// the two, so that Uncached includes the time to load them.
	Cached, Uncached int
	// Hot is the part of Uncached that other requests keep using, so that one more copy of it is worth having.
	Hot int
	// Queued is the number of tokens that wait for prefill on the replica. See [Backlog].
	Queued int
	// Active is the number of prompt tokens in the requests that the replica is serving.
	Active int
	// Capacity is the number of tokens that the replica's KV cache holds, or 0 if that is unknown.
	Capacity int
}

// A Policy picks one of the candidates, of which there is at least one, and returns its index.
// It may remember earlier picks, so each pool needs its own, and it is not safe for concurrent use.
type Policy interface {
	Pick(candidates []Candidate) int
}

// policies are one model's own.
type policies struct {
	roundRobin RoundRobin
	leastLoad  LeastLoad
	byCache    Policy
}

// policiesFor is called under the lock.
func (r *Router) policiesFor(model string) *policies {
	p := r.policies[model]
	if p == nil {
		p = &policies{byCache: r.newPolicy()}
		r.policies[model] = p
	}
	return p
}
