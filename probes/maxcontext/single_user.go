package maxcontext

import (
	"context"
	"fmt"
)

// shortAnswer leaves room for text after the tokens that open a model's reasoning.
const shortAnswer = 16

// calibrate learns how the engine counts tokens, from two short prompts.
func (m *measurer) calibrate(ctx context.Context) error {
	m.doing("calibrating")
	bare := 0
	for _, filler := range []int{0, calibrationRounds * len(words)} {
		t, err := m.try(ctx, func() trial {
			t := m.sendSingle(ctx, filler, 0)
			counted := t.Requests[0].Usage.Prompt
			if filler == 0 {
				bare = counted
				t.Counted = 0 // The engine's counts are not trusted yet.
			} else if estimator, plausible := newEstimator(bare, counted); plausible {
				m.estimator = estimator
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

func (m *measurer) sendSingle(ctx context.Context, filler, predicted int) trial {
	t := trial{Users: 1}
	m.add(&t, m.router.Client.Post(ctx, m.fresh(filler, shortAnswer, false)), predicted, shortAnswer)
	return t
}

// searchSingleUser finds the longest length that the engine serves to one user.
func (m *measurer) searchSingleUser(ctx context.Context, known knownBounds) error {
	b, bound := m.singleUserBracket(known), trial{}
	length, open := b.next()
	if known.safe > b.good {
		length, open = known.safe, true // A length from an earlier launch counts only once this engine has served it.
	}
	for ; open; length, open = b.next() {
		m.doing("sending %s", trial{Users: 1, Length: length})
		t, err := m.try(ctx, func() trial {
			filler := m.estimator.filler(length - shortAnswer)
			t := m.sendSingle(ctx, filler, m.estimator.predict(filler))
			t.Length = length
			return t
		})
		if err != nil {
			return err
		}
		b.update(length, t.Cause == "")
		if t.Cause != "" {
			bound = t
		}
		capacity := m.current.engine.Capacity
		switch {
		case t.Cause == truncated:
			kept := t.Requests[0].Usage.Prompt + shortAnswer
			b.guesses = []int{kept, kept + b.precision}
		case t.disruptive():
			b.cautious = true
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
func (m *measurer) singleUserBracket(known knownBounds) *bracket {
	top := lower(m.current.length(), m.deployment.Profile.ContextLength)
	capacity := m.current.engine.Capacity
	b := &bracket{good: m.current.reached, bad: known.crashesAt, precision: m.current.engine.precision(), cautious: known.crashesAt > 0}
	if top > 0 {
		b.bad = lower(b.bad, top+1)
	}
	if m.replica != nil && !b.cautious {
		b.guesses = []int{top / 8, top / 4, top / 2} // A replica that dies may not come back, so shorter lengths are verified first.
	}
	if !b.cautious {
		b.guesses = append(b.guesses, top, top-b.precision, capacity, capacity+b.precision, capacity-b.precision)
	}
	return b
}
