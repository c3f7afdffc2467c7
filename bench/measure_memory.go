package main

import (
	"context"
	"fmt"
	"time"

	"github.com/warmgate/warmgate/bench/internal/load"
	"github.com/warmgate/warmgate/bench/internal/report"
)

const memoryStreams = 9_000

var streamMemory = measure{
	name: "memory",
	figures: []report.Measure{{
		Title:   fmt.Sprintf("RSS growth per stream, %d streams", memoryStreams),
		Unit:    "KB",
		Targets: []report.Target{{MaxRatio: 1.25, To: nginx.name}},
	}},
	rounds: 3,

	tokenInterval: time.Second, // keeps every stream alive without saturating a core
	metric:        "warmgate_requests_total",
	take:          sampleStreamMemory,
}

func sampleStreamMemory(ctx context.Context, t *trial) ([]report.Sample, error) {
	idle, err := t.process.RSS()
	if err != nil {
		return nil, err
	}
	if err := t.client.OpenStreams(ctx, load.ChatRequest(1<<10, true), memoryStreams); err != nil {
		return nil, err
	}
	w, err := t.watch(ctx)
	if err != nil {
		return nil, err
	}
	loaded, err := t.process.RSS()
	if err != nil {
		return nil, err
	}
	// The profile comes last, because it forces a collection.
	return []report.Sample{w.sample(float64(loaded-idle) / 1024 / memoryStreams)}, t.saveProfile(ctx, "heap?gc=1")
}
