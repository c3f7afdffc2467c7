package main

import (
	"context"
	"fmt"

	"github.com/warmgate/warmgate/bench/internal/load"
	"github.com/warmgate/warmgate/bench/internal/report"
)

func requestCPU(bodyKB int) measure {
	const connections = 64
	return measure{
		Name:   fmt.Sprintf("request-%dk", bodyKB),
		Title:  fmt.Sprintf("CPU per request, %d KB body", bodyKB),
		Unit:   "µs",
		Target: cpuTarget,

		metric: "warmgate_requests_total",
		take: func(ctx context.Context, t *trial) (report.Sample, error) {
			t.client.Repeat(ctx, load.ChatRequest(bodyKB<<10, false), connections)
			return t.sampleCPU(ctx)
		},
	}
}
