package main

import (
	"slices"
	"time"

	"github.com/warmgate/warmgate/probes/workload"
)

// sharedBlocks is the start that all sessions have in common, as those of one agent program do.
const sharedBlocks = workload.DefaultSharedTokens / workload.BlockSize

// loop describes a closed loop of sessions: each sends its next turn a pause after its last answer,
// and one that ends is replaced by the file's next.
type loop struct {
	open     int
	maxPause time.Duration
	// The sessions' starts are spread over rampUp, and what happens from warmUp to end counts.
	rampUp, warmUp, end time.Duration
}

// loopOutcome sums up a closed loop, as -json prints it. Times are in seconds.
type loopOutcome struct {
	Open           int     `json:"open_sessions"`
	TurnsPerMinute float64 `json:"turns_per_minute"`
	HitRate        float64 `json:"hit_rate"`
	MeanTTFT       float64 `json:"mean_ttft_s"`
	P90TTFT        float64 `json:"p90_ttft_s"`
	// LongestTTFT includes the waits that have not ended.
	LongestTTFT float64 `json:"longest_ttft_s"`
	Simulated   bool    `json:"simulated"`
}

// player sends sessions to a fleet. It starts the file again, with new text, when it has used it up.
type player struct {
	loop
	fleet     *fleet
	sessions  []workload.Session
	started   int
	lastBlock uint64
}

func (l loop) play(sessions []workload.Session, m model, r rule) loopOutcome {
	m.kvBound = true
	f := newFleet(m, r)
	defer f.stop()
	p := &player{loop: l, fleet: f, sessions: sessions, lastBlock: sharedBlocks}
	for i := range l.open {
		f.after(l.rampUp/time.Duration(l.open)*time.Duration(i), p.startSession)
	}
	f.runUntil(l.warmUp)
	f.tally = tally{}
	f.runUntil(l.end)

	o := f.tally.outcome()
	return loopOutcome{
		Open: l.open, TurnsPerMinute: float64(len(f.tally.latencies)) / (l.end - l.warmUp).Minutes(),
		HitRate: o.hitRate, MeanTTFT: o.meanTTFT, P90TTFT: o.p90TTFT, LongestTTFT: max(o.longestTTFT, f.longestWait().Seconds()),
		Simulated: true,
	}
}

func (p *player) startSession() {
	turns := p.sessions[p.started%len(p.sessions)].Turns
	p.started++
	p.sendTurn(turns, nil)
}

// sendTurn sends the turn that follows those whose blocks are given.
func (p *player) sendTurn(turns []workload.Turn, earlier [][]uint64) {
	turn := turns[len(earlier)]
	blocks := make([]uint64, turn.Input/workload.BlockSize)
	common := 0
	if turn.Parent != workload.NoParent {
		parent := earlier[turn.Parent]
		common = copy(blocks, parent[:min(turn.Common/workload.BlockSize, len(parent))])
	}
	for i := common; i < len(blocks); i++ {
		if i < sharedBlocks {
			blocks[i] = uint64(i)
			continue
		}
		p.lastBlock++
		blocks[i] = p.lastBlock
	}
	earlier = append(earlier, blocks)
	p.fleet.send(&request{input: turn.Input, output: turn.Output, blocks: blocks}, func() {
		if len(earlier) == len(turns) {
			p.fleet.after(0, p.startSession)
			return
		}
		p.fleet.after(min(turns[len(earlier)].Think, p.maxPause), func() { p.sendTurn(turns, earlier) })
	})
}

// longestWait is the age of the oldest request that has had no first token.
func (f *fleet) longestWait() (longest time.Duration) {
	waiting := slices.Clone(f.held)
	for _, r := range f.replicas {
		waiting = append(waiting, r.server.queue...)
	}
	for _, request := range waiting {
		longest = max(longest, f.elapsed-request.arrived)
	}
	return longest
}
