package maxcontext

import (
	"context"
	"fmt"
)

// shortAnswer leaves room for text after the tokens that open a model's reasoning.
const shortAnswer = 16

// calibrate learns how the engine counts tokens, from two short prompts.
func (g *gauge) calibrate(ctx context.Context) error {
	g.doing("calibrating")
	bare := 0
	for _, filler := range []int{0, calibrationRounds * len(words)} {
		t, err := g.try(ctx, func() trial {
			t := g.sendAlone(ctx, filler, 0)
			counted := t.Requests[0].Usage.Prompt
			if filler == 0 {
				bare = counted
				t.Counted = 0 // The engine's counts are not trusted yet.
			} else if ruler, plausible := newRuler(bare, counted); plausible {
				g.ruler = ruler
				t.Length = counted + shortAnswer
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

// searchSingleUser finds the longest length that the engine serves to one user.
func (g *gauge) alone(ctx context.Context, known danger) error {
	b, bound := g.bracketAlone(known), trial{}
	length, open := b.next()
	if known.safe > b.good {
		length, open = known.safe, true // A length from an earlier launch counts only once this engine has served it.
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
		capacity := g.current.engine.Capacity
		switch {
		case t.Cause == truncated:
			kept := t.Requests[0].Usage.Prompt + shortAnswer
			b.guesses = []int{kept, kept + b.grain}
		case t.upset():
			b.wary = true
			b.guesses = []int{capacity}
		}
	}
	if bound.inconclusive() {
		return bound.failure()
	}
	return nil
}

// singleUserBracket tries the longest length first, which usually ends the search. Some engines keep a few tokens
// back, so one block less comes next. The reported capacity may be wrong either way, so it is tried from both sides.
func (g *gauge) bracketAlone(known danger) *bracket {
	top := lower(g.current.length(), g.deployment.Profile.ContextLength)
	capacity := g.current.engine.Capacity
	b := &bracket{good: g.current.reached, bad: known.lethal, grain: g.current.engine.grain(), wary: known.lethal > 0}
	if top > 0 {
		b.bad = lower(b.bad, top+1)
	}
	if g.replica != nil && !b.wary {
		b.guesses = []int{top / 8, top / 4, top / 2} // A replica that dies may not come back, so shorter lengths are verified first.
	}
	if !b.wary {
		b.guesses = append(b.guesses, top, top-b.grain, capacity, capacity+b.grain, capacity-b.grain)
	}
	return b
}
