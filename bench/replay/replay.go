package main

import (
	"slices"
	"time"
)

// promptTTFT, in seconds, is the wait for a first token that counts as prompt.
const promptTTFT = 5

// outcome sums up a replay. Times are in seconds.
type outcome struct {
	hitRate           float64 // cached prompt tokens over all prompt tokens
	meanTTFT, p90TTFT float64
	longestTTFT       float64
	promptShare       float64 // of requests, under promptTTFT
	meanLatency       float64 // to the last token
}

// replay sends a trace, at a multiple of its own rate, through a rule to a new fleet.
func replay(trace []request, m model, rate float64, r rule) outcome {
	f := newFleet(m, r)
	defer f.stop()
	for i := range trace {
		f.runUntil(time.Duration(float64(trace[i].at) / rate))
		f.send(&trace[i], nil)
	}
	for len(f.tally.latencies) < len(trace) {
		f.step(never)
	}
	return f.tally.outcome()
}

// tally collects what the requests of one replay met.
type tally struct {
	cached, input    int
	ttfts, latencies []float64
}

func (t *tally) outcome() outcome {
	if len(t.ttfts) == 0 {
		return outcome{}
	}
	slices.Sort(t.ttfts)
	prompt, _ := slices.BinarySearch(t.ttfts, promptTTFT)
	return outcome{
		hitRate:  float64(t.cached) / float64(max(t.input, 1)),
		meanTTFT: mean(t.ttfts), p90TTFT: t.ttfts[len(t.ttfts)*9/10], longestTTFT: t.ttfts[len(t.ttfts)-1],
		promptShare: float64(prompt) / float64(len(t.ttfts)),
		meanLatency: mean(t.latencies),
	}
}

func mean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += v
	}
	return sum / float64(max(len(values), 1))
}
