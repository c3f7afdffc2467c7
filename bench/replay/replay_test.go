package main

import (
	"math"
	"testing"
	"time"

	"github.com/warmgate/warmgate/probes/workload"
	"github.com/warmgate/warmgate/routing/kvcache"
)

func line(at time.Duration, output int, blocks ...uint64) workload.Request {
	return workload.Request{At: at, Input: len(blocks)*workload.BlockSize + 1, Output: output, Blocks: blocks}
}

func TestEngineModelAgreesWithArithmetic(t *testing.T) {
	// A block takes a second to prefill, and so does an output token.
	one := model{replicas: 1, cacheBlocks: 3, prefillRate: workload.BlockSize, decodeStep: time.Second}
	batched, bound := one, one
	batched.halfSpeedBatch, bound.kvBound = 1, true
	for _, tc := range []struct {
		name                   string
		model                  model
		lines                  []workload.Request
		hitRate, ttft, latency float64
	}{
		{"queue", one, []workload.Request{line(0, 10, 1, 2), line(0, 10, 1, 3)}, 0.25, 2.5, 12.5},
		{"tail evicted first", one, []workload.Request{
			line(0, 0, 1, 2), line(time.Minute, 0, 3, 4), line(time.Hour, 0, 1, 2),
		}, 1. / 6, 5. / 3, 5. / 3},
		{"batch of two", batched, []workload.Request{line(0, 10), line(0, 20)}, 0, 0, (30 + 50) / 2},
		{"no room", bound, []workload.Request{line(0, 10, 1, 2), line(0, 10, 3, 4)}, 0, (2 + 14) / 2, 18},
	} {
		got := replay(newTrace(tc.lines), tc.model, 1, ours)
		if math.Abs(got.hitRate-tc.hitRate)+math.Abs(got.meanTTFT-tc.ttft)+math.Abs(got.meanLatency-tc.latency) > 0.02 {
			t.Errorf("%s: got %+v, want %.2f, %.2f s and %.2f s", tc.name, got, tc.hitRate, tc.ttft, tc.latency)
		}
	}
}

func TestIndexFollowsTheCacheThroughEvictions(t *testing.T) {
	m := standard
	m.cacheBlocks = 100 // less than some prompts
	r := newFleet(m, ours).replicas[0]
	trace := workloads["agents"].trace(2, 5*time.Minute)
	for i := range trace {
		keys := kvcache.Keys(nil, kvcache.Root("", ""), tokensOf(nil, trace[i].blocks, trace[i].input), workload.BlockSize)
		if got, want := r.indexes[0].Match(keys), r.server.cache.match(&trace[i]); got != want {
			t.Fatalf("request %d: index matches %d blocks, cache %d", i, got, want)
		}
		r.publish(r.server.cache.store(&trace[i])...)
	}
	if r.indexes[0].Stats().Removed == 0 {
		t.Error("nothing was evicted")
	}
}

func TestBurstFollowsAPrefillThatStillWaits(t *testing.T) {
	var lines []workload.Request
	for range 4 {
		lines = append(lines, line(0, 100, 1, 2, 3, 4, 5, 6, 7, 8))
	}
	for _, r := range []rule{ours, oursUnstreamed} {
		if got := replay(newTrace(lines), standard, 1, r); got.hitRate < 0.74 {
			t.Errorf("%s: hit rate %.2f, want three of four", r.name, got.hitRate)
		}
	}
}
