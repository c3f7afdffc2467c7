package tenant

import (
	"cmp"
	"time"
)

const (
	// firstOutput is the guess at an answer's tokens until some of the tenant's have ended. Agents ask for
	// 32,000 and use a few hundred, so reserving what they ask for would stop them far below their limit.
	firstOutput = 1024
	// meanSpan is about how many of the last requests the estimates are the mean of.
	meanSpan = 16
	// promiseGrace is how late a refused request may come back and still find its room kept.
	promiseGrace = 3 * time.Second
	// freshSpan is longer than other routers take to hear of a request.
	freshSpan = 100 * time.Millisecond
)

// account is one tenant's use of its limits.
type account struct {
	name string
	window
	open, peersOpen int
	promise         promise

	// hidden and output are the mean tokens of a prompt beyond its estimate, and of an answer.
	hidden, output float64
	samples        int

	// fresh is what this router admitted in the freshSpan numbered freshAt, and in the one before.
	fresh   [2]amount
	freshAt time.Duration
	changed bool // since the last report
}

// promise is the room that is kept for the largest request that was lately refused for tokens.
// Without it, the tenant's small requests would take each token as it came free.
type promise struct {
	prompt, tokens int
	due            time.Duration // when the request was told to come back
	unreported     bool
}

func (p *promise) outranks(prompt int, now time.Duration) bool {
	return p.prompt > prompt && now < p.due+promiseGrace
}

func (a *account) idle(now time.Duration) bool {
	a.expire(now)
	return len(a.slots) == 0 && a.open == 0 && a.peersOpen == 0 && !a.changed
}

// estimate returns the tokens to reserve for a request.
func (a *account) estimate(d Demand, limit int) int {
	if d.Free {
		return 0
	}
	if a.samples == 0 {
		a.output = float64(min(firstOutput, cmp.Or(d.MaxTokens, limit/8)))
	}
	output := 0
	if d.Answers > 0 {
		output = d.Answers * min(int(a.output), cmp.Or(d.MaxTokens, limit))
	}
	return min(d.Prompt+max(int(a.hidden), 0)+output, limit)
}

// learn takes the counts of a request that has ended well.
func (a *account) learn(d Demand, prompt, output int) {
	a.samples = min(a.samples+1, meanSpan)
	a.hidden += (float64(prompt-d.Prompt) - a.hidden) / float64(a.samples)
	if d.Answers > 0 {
		a.output += (float64(output)/float64(d.Answers) - a.output) / float64(a.samples+1)
	}
}

// unheard returns what this router has admitted so lately that the others may not have heard of it.
func (a *account) unheard(now time.Duration) amount {
	switch span := now / freshSpan; {
	case span == a.freshAt+1:
		a.fresh, a.freshAt = [2]amount{1: a.fresh[0]}, span
	case span > a.freshAt:
		a.fresh, a.freshAt = [2]amount{}, span
	}
	sum := a.fresh[0]
	sum.add(a.fresh[1])
	return sum
}

// waitForTokens returns how long a request must wait for its tokens, and promises them to it if it is the largest.
func (a *account) waitForTokens(g gauge, prompt, need int) time.Duration {
	wait := g.wait(g.cost(need))
	if !a.promise.outranks(prompt, g.now) {
		if wait > 0 {
			a.promise = promise{prompt: prompt, tokens: need, due: g.now + wait, unreported: true}
		}
		return wait
	}
	both := g.cost(need) + g.cost(a.promise.tokens)
	switch {
	case g.usedAt(a.promise.due)+both <= g.limit:
		return wait
	case both > g.limit:
		return max(wait, a.promise.due+promiseGrace-g.now)
	default:
		return g.wait(both)
	}
}
