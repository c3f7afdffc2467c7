package main

import (
	"context"
	"fmt"

	"github.com/warmgate/warmgate/bench/internal/load"
	"github.com/warmgate/warmgate/bench/internal/report"
)

// converged names Warmgate's row when it serves a split measure's requests whole.
const converged = "converged"

// splitCPU compares Warmgate with itself: in front of a prefill and a decoder, and of one converged engine.
func splitCPU(engine string, bodyKB int) measure {
	return measure{
		name: fmt.Sprintf("pd-%s-%dk", engine, bodyKB),
		figures: []report.Measure{{
			Title:   fmt.Sprintf("CPU per disaggregated request, %s, %d KB body", engine, bodyKB),
			Unit:    "µs",
			Targets: []report.Target{{MaxRatio: 2.5, To: converged}},
		}},

		rows:   []contender{{row: converged, proxy: warmgate}, {row: warmgate.name, proxy: warmgate, split: true}},
		engine: engine,
		take: func(ctx context.Context, t *trial) ([]report.Sample, error) {
			t.client.Repeat(ctx, load.ChatRequest(bodyKB<<10, false), load.SplitReply, connections)
			return t.sampleCPU(ctx)
		},
	}
}

// confirmSplit fails unless each of a fresh process's replies had a prefill leg.
func (t *trial) confirmSplit(ctx context.Context) error {
	const metric = "warmgate_prefill_duration_seconds_count"
	legs, err := t.scrape(ctx, metric)
	// A concurrent leg may be counted after its reply, so each connection's last can be missing.
	if replies := t.client.Received(); err == nil && int64(legs) < max(1, replies-connections) {
		err = fmt.Errorf("%s is %.0f after %d replies", metric, legs, replies)
	}
	return err
}
