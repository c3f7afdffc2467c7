package maxcontext

import (
	"context"
	"sync"
	"time"

	"github.com/warmgate/warmgate/probes/internal/client"
)

// The first user must go on generating until the last has been prefilled. Answers grow until it does.
const (
	firstAnswer   = 64
	answerGrowth  = 4
	longestAnswer = 16384
)

// multiUserSearch finds the longest length that all users hold at once.
type crowd struct {
	*gauge
	bracket
	answer   int
	expected int // by the reported capacity; 0 if there is none
	full     int // what each held when one was pre-empted
}

func (g *gauge) together(ctx context.Context) error {
	e, top := g.current.engine, g.current.reached
	c := &crowd{gauge: g, answer: firstAnswer, good: g.ruler.base + shortAnswer, bad: top + 1, grain: e.grain(), guesses: []int{top}}
	if e.Capacity > 0 {
		ranks, block := max(e.Ranks, 1), max(e.BlockSize, 1)
		c.expected = min(e.Capacity/((g.MaxSeqs+ranks-1)/ranks)/block*block, top)
	}
	bound := trial{Cause: inTurn, Detail: "the context is too short to try several users"}
	for c.guess(); ; c.guess() {
		length, open := c.next()
		if !open {
			break
		}
		t, err := c.settle(ctx, length)
		if err != nil {
			return err
		}
		if t.Cause == tooBrief {
			return t.failure()
		}
		c.learn(length, t.Cause == "")
		if t.Cause != "" {
			bound = t
		}
		if t.Cause == preempted && t.Held > 0 { // The cache was seen full.
			c.bad = min(c.bad, t.Held+c.grain)
			c.full = t.Held
		}
		c.wary = c.wary || t.upset()
	}
	if bound.inconclusive() || g.current.together() == 0 {
		return bound.failure()
	}
	return nil
}

// guess sets the lengths to try first: the reported capacity, and then a length at which the prompts still fit and the
// answers do not. The second shows in one trial where the cache fills.
func (c *crowd) guess() {
	if c.full > 0 {
		c.guesses = []int{c.full, c.full - c.grain}
	} else if c.expected > 0 {
		top := c.current.reached
		c.guesses = []int{c.expected, min(c.expected+max(c.answer*3/4, c.grain), top), c.expected + c.grain, c.expected - c.grain, top}
		if c.good > c.expected {
			c.guesses[2] = c.expected + 2*c.answer
		}
	}
}

// tryLength repeats a trial until it is conclusive.
func (c *crowd) settle(ctx context.Context, length int) (trial, error) {
	room := min(length-c.ruler.base, longestAnswer)
	for doubted := false; ; {
		c.doing("sending %s", trial{Users: c.MaxSeqs, Length: length})
		t, err := c.try(ctx, func() trial { return c.send(ctx, length, min(c.answer, room)) })
		switch {
		case err != nil:
			return t, err
		case t.Cause == tooBrief && c.answer < room:
			c.answer *= answerGrowth
		case t.Cause == preempted && t.Vouched && !doubted: // A network delay looks like pre-emption, so try once more.
			doubted = true
		default:
			return t, nil
		}
	}
}

func (c *crowd) send(ctx context.Context, length, answer int) trial {
	filler := c.ruler.filler(length - answer)
	requests := make([]client.Request, c.MaxSeqs)
	for i := range requests {
		requests[i] = c.fresh(filler, answer, true)
	}
	exchanges, clocks := make([]client.Exchange, len(requests)), make([]stopwatch, len(requests))
	var users sync.WaitGroup
	began := time.Now()
	for i, r := range requests {
		clocks[i] = stopwatch{transport: c.Transport, began: began}
		through := c.router.Client
		through.Transport = &clocks[i]
		through.Timeout = c.timeout(c.MaxSeqs)
		users.Go(func() { exchanges[i] = through.Post(ctx, r) })
	}
	users.Wait()
	t := trial{Users: c.MaxSeqs, Length: length, Vouched: length == c.expected}
	for i, x := range exchanges {
		c.add(&t, x, c.ruler.predict(filler), answer).Arrivals = clocks[i].arrivals(x.Reply)
	}
	if t.Cause == "" {
		t.Held, t.Cause, t.Detail = overlap(t.Requests, c.current.engine.BlockSize)
	}
	return t
}
