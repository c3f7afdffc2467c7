package workload

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// These figures, and the distributions below, are fitted to 259 Claude Code sessions that WEKA published in
// kv-cache-tester.
const (
	// agentPreamble is the tools and the system prompt, which outlast any change to the history.
	agentPreamble = 15_000
	// agentContext is the length at which an agent replaces its history with a summary.
	agentContext = 155_000
	// typicalInput is the length of a prompt at which toolResult holds as it is.
	typicalInput = 80_000

	resumedShare   = 0.42  // of sessions, which start with a history
	humanShare     = 0.33  // of pauses, which wait for a person and not for a tool
	rewrittenShare = 0.011 // of turns, which change the start of the history
)

var (
	agentTurns   = logNormal{median: 53, sigma: 0.85, least: 5, most: 500}
	freshInput   = logNormal{median: 19_500, sigma: 0.15, least: agentPreamble + 500, most: 40_000}
	resumedInput = logNormal{median: 70_000, sigma: 0.45, least: 25_000, most: agentContext}
	summaryInput = logNormal{median: 35_000, sigma: 0.35, least: 20_000, most: 80_000}
	toolResult   = logNormal{median: 280, sigma: 1.7, least: 16, most: 40_000}
	agentAnswer  = logNormal{median: 215, sigma: 1.05, least: 50, most: 12_000}
	toolPause    = logNormal{median: 6_500, sigma: 0.55, least: 1_000, most: 60_000} // in milliseconds
	humanPause   = logNormal{median: 90_000, sigma: 1.5, least: 5_000, most: 3_600_000}
)

type logNormal struct{ median, sigma, least, most float64 }

func (d logNormal) draw(random *rand.Rand) int {
	return int(min(max(d.median*math.Exp(d.sigma*random.NormFloat64()), d.least), d.most))
}

// AgentSessions makes up n sessions of a coding agent. The same seed gives the same sessions.
func AgentSessions(seed uint64, n int) []Session {
	sessions := make([]Session, n)
	for i := range sessions {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		sessions[i] = Session{ID: fmt.Sprint("agent-", i+1), Turns: drawTurns(random)}
	}
	return sessions
}

func drawTurns(random *rand.Rand) []Turn {
	either := func(usual, other logNormal, share float64) int {
		if random.Float64() < share {
			return other.draw(random)
		}
		return usual.draw(random)
	}
	turns := make([]Turn, agentTurns.draw(random))
	turns[0] = Turn{Input: either(freshInput, resumedInput, resumedShare), Output: agentAnswer.draw(random), Parent: NoParent}
	for i := range len(turns) - 1 {
		last := turns[i]
		// An agent reads most while it knows least.
		read := toolResult.draw(random) * typicalInput / last.Input
		next := Turn{
			Think: time.Duration(either(toolPause, humanPause, humanShare)) * time.Millisecond,
			Input: last.Input + last.Output + read, Output: agentAnswer.draw(random),
			Parent: i, Common: last.Input,
		}
		if next.Input > agentContext {
			next.Input, next.Common = summaryInput.draw(random), agentPreamble
		} else if random.Float64() < rewrittenShare {
			next.Common = agentPreamble
		}
		turns[i+1] = next
	}
	return turns
}
