package main

import (
	"fmt"
	"io"
	"math"
)

// report prints the replays of one trace, and holds Warmgate to its targets.
type report struct {
	out    io.Writer
	trace  []request
	missed int
}

// reference compares Warmgate with the ceiling and round-robin, where batches cost nothing.
func (r *report) reference(m model) {
	m.halfSpeedBatch = 0
	ceiling := pooledHitRate(r.trace, m)
	r.heading("Simulated: decode step %v, 1x the trace's rate", m.decodeStep)
	fmt.Fprintf(r.out, "%-40s %8.3f\n", "one pooled cache (the ceiling)", ceiling)
	base := r.row(m, 1, roundRobin)
	for _, rule := range simple {
		r.row(m, 1, rule)
	}
	got := r.row(m, 1, ours)
	r.row(m, 1, oursUnstreamed)
	r.atLeast("hit rate over the ceiling", got.hitRate, ceiling, 0.96)
	r.atMost("mean TTFT over round-robin's", got.meanTTFT, base.meanTTFT, 0.6)
}

// againstPeers compares Warmgate with other routers' rules, at a multiple of the trace's rate.
func (r *report) againstPeers(m model, rate float64) {
	r.heading("Simulated: decode step %v x (1 + batch/%d), %vx the trace's rate", m.decodeStep, m.halfSpeedBatch, rate)
	base, best := r.row(m, rate, roundRobin), math.Inf(1)
	for _, rule := range peers {
		best = min(best, r.row(m, rate, rule).meanTTFT)
	}
	got := r.row(m, rate, ours)
	r.row(m, rate, oursUnstreamed)
	r.atMost("mean TTFT over the best peer's", got.meanTTFT, best, 1.05)
	r.atLeast("prompt first tokens over round-robin's", got.promptShare, base.promptShare, 1)
}

func (r *report) heading(format string, args ...any) {
	fmt.Fprintf(r.out, "\n"+format+"\n", args...)
	fmt.Fprintf(r.out, "%-40s %8s %12s %9s %9s %15s\n",
		"rule", "hit rate", "mean TTFT, s", "p90, s", fmt.Sprintf("under %d s", promptTTFT), "mean latency, s")
}

func (r *report) row(m model, rate float64, rule rule) outcome {
	o := replay(r.trace, m, rate, rule)
	fmt.Fprintf(r.out, "%-40s %8.3f %12.3f %9.2f %9.3f %15.2f\n",
		rule.name, o.hitRate, o.meanTTFT, o.p90TTFT, o.promptShare, o.meanLatency)
	return o
}

func (r *report) atLeast(what string, got, base, factor float64) {
	r.target(got >= factor*base, "%s is %.3f, want at least %v", what, ratio(got, base), factor)
}

func (r *report) atMost(what string, got, base, factor float64) {
	r.target(got <= factor*base, "%s is %.3f, want at most %v", what, ratio(got, base), factor)
}

func (r *report) target(met bool, format string, args ...any) {
	verdict := "met"
	if !met {
		verdict = "MISSED"
		r.missed++
	}
	fmt.Fprintf(r.out, "%s: %s\n", verdict, fmt.Sprintf(format, args...))
}

// ratio takes 0 over 0, as in a trace with nothing to cache, for 1.
func ratio(a, b float64) float64 {
	if a == b {
		return 1
	}
	return a / b
}
