package workload

import (
	"math"
	"slices"
	"time"
)

// NoParent is the Parent of a turn that shares nothing with an earlier turn.
const NoParent = -1

// MaxThink bounds a pause in a replay, since people leave their sessions open for hours.
const MaxThink = time.Minute

// Session is the shape of an agent's conversation, without its text.
type Session struct {
	ID    string
	Turns []Turn
}

// Turn is one request of a session.
type Turn struct {
	// Think is the pause between the last answer and this request.
	Think time.Duration
	// Input and Output are its lengths in tokens.
	Input, Output int
	// The prompt starts with the first Common tokens of the prompt of the earlier turn whose index is Parent.
	Parent, Common int
	// Subagent numbers the sub-agent that sends it, and is 0 for the main agent. The sub-agents between two turns of the
	// main agent run side by side, while it waits.
	Subagent int
}

// Scaled returns the session as it is to be replayed: its lengths are multiplied by scale, and its pauses are cut to
// MaxThink and divided by speed.
func (s Session) Scaled(scale, speed float64) Session {
	turns := slices.Clone(s.Turns)
	for i, t := range s.Turns {
		if t.Parent != NoParent && t.extends(s.Turns[t.Parent]) {
			t.Common = s.Turns[t.Parent].Input
		}
		t.Think = time.Duration(float64(min(t.Think, MaxThink)) / speed)
		t.Input = max(ScaleTokens(t.Input, scale), 1)
		t.Output = max(ScaleTokens(t.Output, scale), 1)
		t.Common = ScaleTokens(t.Common, scale)
		turns[i] = t
	}
	s.Turns = turns
	return s
}

// ScaleTokens multiplies a length as Scaled does.
func ScaleTokens(tokens int, scale float64) int { return int(math.Round(float64(tokens) * scale)) }

// extends reports whether a turn only adds to its parent. Recordings count common tokens in whole blocks, of which the
// last may differ just because it holds the end of the parent's prompt.
func (t Turn) extends(parent Turn) bool {
	return t.Common > 0 && t.Common%recordedBlock == 0 && parent.Input-t.Common < 2*recordedBlock && t.Input >= parent.Input
}

// Within returns the session up to its first turn whose prompt and answer have more tokens than that.
func (s Session) Within(tokens int) Session {
	if at := slices.IndexFunc(s.Turns, func(t Turn) bool { return t.Input+t.Output > tokens }); at >= 0 {
		s.Turns = s.Turns[:at]
	}
	return s
}
