package maxcontext

import (
	"context"
	"fmt"
)

// shortAnswer leaves room for text after the tokens that open a model's reasoning.
const shortAnswer = 16

// calibrate learns how the engine counts, from two short prompts.
func (g *gauge) calibrate(ctx context.Context) error {
	g.doing("calibrating")
	bare := 0
	for _, filler := range []int{0, calibrationRounds * len(words)} {
		t, err := g.try(ctx, func() trial {
			t := g.sendAlone(ctx, filler, 0)
			if counted := t.Requests[0].Usage.Prompt; filler == 0 {
				bare, t.Counted = counted, 0 // Its counts are not trusted yet.
			} else if ruler, plausible := newRuler(bare, counted); plausible {
				g.ruler, t.Length = ruler, counted+shortAnswer
			} else if t.Cause == "" {
				t.Cause, t.Detail = noUsage, fmt.Sprintf("it counted %d tokens of a prompt, and %d with %d more words", bare, counted, filler)
			}
			return t
		})
		if err != nil {
			return err
		}
		if t.Cause != "" {
			return t.failure()
		}
	}
	return nil
}

func (g *gauge) sendAlone(ctx context.Context, filler, predicted int) trial {
	t := trial{Users: 1}
	g.add(&t, g.router.Client.Post(ctx, g.fresh(filler, shortAnswer, false)), predicted, shortAnswer)
	return t
}

// alone finds the longest length that one user is served.
func (g *gauge) alone(ctx context.Context, known danger) error {
	b, bound := g.bracketAlone(known), trial{}
	length, open := b.next()
	if known.safe > b.good {
		length, open = known.safe, true // Nothing counts that this engine has not shown.
	}
	for ; open; length, open = b.next() {
		g.doing("sending %s", trial{Users: 1, Length: length})
		t, err := g.try(ctx, func() trial {
			filler := g.ruler.filler(length - shortAnswer)
			t := g.sendAlone(ctx, filler, g.ruler.predict(filler))
			t.Length = length
			return t
		})
		if err != nil {
			return err
		}
		b.learn(length, t.Cause == "")
		if t.Cause != "" {
			bound = t
		}
		switch capacity := g.current.engine.Capacity; {
		case t.Cause == truncated:
			kept := t.Requests[0].Usage.Prompt + shortAnswer
			b.guesses = []int{kept, kept + b.grain}
		case t.upset():
			b.wary, b.guesses = true, []int{capacity}
		}
	}
	if bound.inconclusive() {
		return bound.failure()
	}
	return nil
}

// bracketAlone starts with the biggest, which mostly ends the search. Some engines keep a few tokens back, so a
// grain less comes next. The reported capacity may be wrong either way, so it is tried from both sides.
func (g *gauge) bracketAlone(known danger) *bracket {
	top, capacity := lower(g.current.length(), g.deployment.Profile.ContextLength), g.current.engine.Capacity
	b := &bracket{good: g.current.reached, bad: known.lethal, grain: g.current.engine.grain(), wary: known.lethal > 0}
	if top > 0 {
		b.bad = lower(b.bad, top+1)
	}
	if g.replica != nil && !b.wary {
		b.guesses = []int{top / 8, top / 4, top / 2} // One that dies may not come back, so something is shown first.
	}
	if !b.wary {
		b.guesses = append(b.guesses, top, top-b.grain, capacity, capacity+b.grain, capacity-b.grain)
	}
	return b
}
