package main

import (
	"context"
	"fmt"

	"github.com/warmgate/warmgate/bench/internal/load"
	"github.com/warmgate/warmgate/bench/internal/report"
)

const connections = 64

func requestCPU(bodyKB int) measure {
	return measure{
		name: fmt.Sprintf("request-%dk", bodyKB),
		figures: []report.Measure{{
			Title:   fmt.Sprintf("CPU per request, %d KB body", bodyKB),
			Unit:    "µs",
			Targets: relayTargets,
		}},

		metric: "warmgate_requests_total",
		take: func(ctx context.Context, t *trial) ([]report.Sample, error) {
			t.client.Repeat(ctx, load.ChatRequest(bodyKB<<10, false), load.ChatReply, connections)
			return t.sampleCPU(ctx)
		},
	}
}
