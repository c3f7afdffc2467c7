package routing

import (
	"math/rand/v2"
	"slices"
	"time"
)

var epoch = time.Unix(1_700_000_000, 0)

// A prompt is a list of parts. Parts with one name hold the same text after the same prefix.
type part struct {
	name   string
	tokens int
}

type testRequest struct {
	replica         *testReplica
	ticket          Ticket
	tokens          int
	firstToken, end time.Time
	started         bool
}

type testReplica struct {
	Candidate
	backlog     Backlog
	holds       map[string]bool // from dispatch on, as the router credits a waiting prefill
	prefillEnds time.Time
	served      int
}

// testFleet runs LowestCost and Backlog in virtual time, before engines that never evict.
type testFleet struct {
	policy   LowestCost
	replicas []*testReplica
	flights  []*testRequest
	now      time.Time
	random   *rand.Rand
	perToken time.Duration // of prefill
}

func newTestFleet(replicas int, perToken time.Duration) *testFleet {
	f := &testFleet{now: epoch, random: rand.New(rand.NewPCG(1, 2)), perToken: perToken}
	for range replicas {
		f.join()
	}
	return f
}

func (f *testFleet) join() {
	f.replicas = append(f.replicas, &testReplica{
		ID: len(f.replicas), Weight: 1, holds: map[string]bool{},
	})
}

// send dispatches a prompt, whose answer takes one to three seconds, and returns its replica's ID.
func (f *testFleet) send(prompt ...part) int {
	candidates := make([]Candidate, len(f.replicas))
	for i, r := range f.replicas {
		c := r.Candidate
		c.Queued = r.backlog.Queued(f.now)
		for _, p := range prompt {
			if r.holds[p.name] {
				c.Cached += p.tokens
			} else {
				c.Uncached += p.tokens
				if p == systemPrompt && len(f.flights) >= hotUsers {
					c.Hot += p.tokens
				}
			}
		}
		candidates[i] = c
	}
	c := candidates[f.policy.Pick(candidates)]
	r := f.replicas[c.ID]
	for _, p := range prompt {
		r.holds[p.name] = p.name != ""
	}
	r.prefillEnds = f.now.Add(max(r.prefillEnds.Sub(f.now), 0) + time.Duration(c.Uncached)*f.perToken)
	f.flights = append(f.flights, &testRequest{
		replica: r, ticket: r.backlog.Add(f.now, c.Uncached), tokens: c.Cached + c.Uncached,
		firstToken: r.prefillEnds, end: r.prefillEnds.Add(time.Second + time.Duration(f.random.Int64N(2e9))),
	})
	r.Load++
	r.Active += c.Cached + c.Uncached
	r.served++
	return c.ID
}

func (f *testFleet) tick() {
	f.now = f.now.Add(5 * time.Millisecond)
	f.flights = slices.DeleteFunc(f.flights, func(q *testRequest) bool {
		if !q.started && !f.now.Before(q.firstToken) {
			q.started = true
			q.replica.backlog.FirstToken(f.now, q.ticket)
		}
		if f.now.Before(q.end) {
			return false
		}
		q.replica.backlog.End(f.now, q.ticket)
		q.replica.Load--
		q.replica.Active -= q.tokens
		return true
	})
}

// serve keeps so many clients busy for a while, and returns each replica's share of their requests.
func (f *testFleet) serve(clients int, span time.Duration, prompt ...part) []float64 {
	for _, r := range f.replicas {
		r.served = 0
	}
	total := 0
	for until := f.now.Add(span); f.now.Before(until); f.tick() {
		for ; len(f.flights) < clients; total++ {
			f.send(prompt...)
		}
	}
	shares := make([]float64, len(f.replicas))
	for i, r := range f.replicas {
		shares[i] = float64(r.served) / float64(total)
	}
	return shares
}

func (f *testFleet) drain() {
	for len(f.flights) > 0 {
		f.tick()
	}
}
