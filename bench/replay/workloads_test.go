package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/warmgate/warmgate/probes/workload"
)

// traffic describes conversations that start at random, each from one of a few shared prefixes.
// Lengths are means, and in blocks except for the output.
type traffic struct {
	perSecond        float64 // conversations, for each replica
	prefixes, prefix int
	opening, turn    int // what the first turn adds, and each later one
	turns            int
	pause            time.Duration
	output           int
	tightBlocks      int // if not 0, each cache is this small and bounds what can run
}

func (t traffic) trace(replicas int, span time.Duration) []request {
	random := rand.New(rand.NewPCG(1, uint64(replicas)))
	about := func(mean int) int { return int(random.ExpFloat64()*float64(mean) + 0.5) }
	extend := func(blocks []uint64, n int) []uint64 {
		blocks = slices.Clone(blocks)
		for range n {
			blocks = append(blocks, random.Uint64())
		}
		return blocks
	}
	prefixes := make([][]uint64, t.prefixes)
	for i := range prefixes {
		prefixes[i] = extend(nil, t.prefix)
	}
	var lines []workload.Request
	gap := float64(time.Second) / t.perSecond / float64(replicas)
	for start := time.Duration(0); start < span; start += time.Duration(random.ExpFloat64() * gap) {
		blocks, at := extend(prefixes[random.IntN(t.prefixes)], about(t.opening)), start
		for range 1 + about(t.turns-1) {
			input := len(blocks)*workload.BlockSize + 1 + random.IntN(workload.BlockSize-1)
			lines = append(lines, workload.Request{At: at, Input: input, Output: about(t.output), Blocks: blocks})
			blocks = extend(blocks, about(t.turn))
			at += t.pause/2 + time.Duration(random.Int64N(int64(t.pause)+1))
			if at > span {
				break
			}
		}
	}
	return newTrace(lines)
}

var workloads = map[string]traffic{
	"long outputs":   {perSecond: 1, prefixes: 1, opening: 1, turns: 1, output: 1500},
	"one hot prefix": {perSecond: 3, prefixes: 1, prefix: 16, opening: 1, turns: 1, output: 300},
	"documents":      {perSecond: .5, prefixes: 200, prefix: 24, opening: 1, turns: 1, output: 200},
	"chats": {
		perSecond: .4, prefixes: 4, prefix: 2, opening: 3, turn: 1, turns: 6, pause: 20 * time.Second, output: 300,
	},
	"agents": {
		perSecond: .05, prefixes: 3, prefix: 60, opening: 30, turn: 2, turns: 20, pause: 8 * time.Second, output: 200,
	},
	"tight KV": {
		perSecond: .1, prefixes: 4, prefix: 2, opening: 16, turn: 2, turns: 4, pause: 30 * time.Second, output: 500,
		tightBlocks: 192,
	},
}

// Each peer is best at something, so the bar is to stay near the best of them everywhere.
func TestCostHoldsUpOnUnlikeWorkloads(t *testing.T) {
	for _, fleet := range []struct {
		replicas      int
		span          time.Duration
		ttft, latency float64 // limits, as multiples of the best
	}{
		{2, 10 * time.Minute, 1.15, 1.05},
		{8, 3 * time.Minute, 1.15, 1.05},
		{64, time.Minute, 1.15, 1.05},
	} {
		for name, w := range workloads {
			m := standard
			m.replicas = fleet.replicas
			if w.tightBlocks > 0 {
				m.cacheBlocks, m.kvBound = w.tightBlocks, true
			}
			trace := w.trace(m.replicas, fleet.span)
			limit := fleet.ttft
			if name == "one hot prefix" {
				limit = 1.1
			}
			ttft, latency := math.Inf(1), math.Inf(1)
			for _, peer := range peers {
				o := replay(trace, m, 1, peer)
				ttft, latency = min(ttft, o.meanTTFT), min(latency, o.meanLatency)
			}
			got, say := replay(trace, m, 1, ours), t.Logf
			if got.meanTTFT > limit*ttft || got.meanLatency > fleet.latency*latency {
				say = t.Errorf
			}
			say("%s on %d replicas: mean TTFT %.2fx the best peer's %.2f s, mean latency %.2fx",
				name, m.replicas, got.meanTTFT/ttft, ttft, got.meanLatency/latency)
		}
	}
}
