package main

import (
	"context"
	"fmt"
	"time"

	"github.com/warmgate/warmgate/bench/internal/load"
	"github.com/warmgate/warmgate/bench/internal/report"
)

// chunkStreams leaves the proxy's core some idle time. Near saturation a stream's chunks
// merge into one read, which flatters the slower proxy.
const chunkStreams = 300

var chunkCPU = measure{
	name: "chunk",
	figures: []report.Measure{{
		Title:   fmt.Sprintf("CPU per chunk, %d streams", chunkStreams),
		Unit:    "µs",
		Targets: relayTargets,
	}},

	tokenInterval: time.Second / 50,
	metric:        "warmgate_time_between_tokens_seconds_count",
	take: func(ctx context.Context, t *trial) ([]report.Sample, error) {
		if err := t.client.OpenStreams(ctx, load.ChatRequest(1<<10, true), chunkStreams); err != nil {
			return nil, err
		}
		return t.sampleCPU(ctx)
	},
}
