package workload

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warmgate/warmgate/internal/pause"
)

// DefaultSharedTokens is how much of their tool definitions the sessions of one coding agent have in common.
const DefaultSharedTokens = 8192

// Replay is a closed loop of sessions. Each sends its next turn once it has its last answer and has thought, and one that
// ends is replaced by the next.
type Replay struct {
	// Sessions are opened in order, and after the last from the first again, with new text. Each has a turn at least.
	Sessions []Session
	// Open is how many are open at once. Their starts are spread over Ramp.
	Open int
	Ramp time.Duration
	// SharedTokens is the length of the text with which all of them start.
	SharedTokens int
}

// Call is a turn that is due.
type Call struct {
	// Session names the session, or its sub-agent. No other in any replay has that name.
	Session string
	Prompt  Prompt
	Output  int
}

// Run calls send for each turn, from many goroutines, until ctx ends. Send returns when the answer is over. Run returns
// when the last such call has.
func (r Replay) Run(ctx context.Context, send func(Call)) {
	text := NewText()
	var opened atomic.Int64
	var loops sync.WaitGroup
	for i := range r.Open {
		loops.Go(func() {
			pause.For(ctx, r.Ramp/time.Duration(r.Open)*time.Duration(i))
			for n := i; ctx.Err() == nil; n = r.Open + int(opened.Add(1)) - 1 {
				s := r.Sessions[n%len(r.Sessions)]
				openSession{s.Turns, text.Prompts(s, r.SharedTokens), fmt.Sprintf("%016x-%d", uint64(text), n), send}.run(ctx)
			}
		})
	}
	loops.Wait()
}

type openSession struct {
	turns   []Turn
	prompts []Prompt
	name    string
	send    func(Call)
}

func (s openSession) run(ctx context.Context) {
	var subagents sync.WaitGroup
	defer subagents.Wait()
	for from, to := 0, 0; from < len(s.turns); from = to {
		subagent := s.turns[from].Subagent
		for to < len(s.turns) && s.turns[to].Subagent == subagent {
			to++
		}
		part := openSession{s.turns[from:to], s.prompts[from:to], fmt.Sprint(s.name, "-", subagent), s.send}
		if subagent > 0 {
			subagents.Go(func() { part.sendInOrder(ctx) })
		} else {
			subagents.Wait()
			part.sendInOrder(ctx)
		}
	}
}

func (s openSession) sendInOrder(ctx context.Context) {
	for i, t := range s.turns {
		// An overdue timer is ready at once, so the pause alone might not notice that ctx has ended.
		if ctx.Err() != nil || !pause.For(ctx, t.Think) {
			return
		}
		s.send(Call{Session: s.name, Prompt: s.prompts[i], Output: t.Output})
	}
}
