package main

import (
	"context"
	"fmt"
	"time"

	"github.com/warmgate/warmgate/bench/internal/report"
)

const streams = 5000

func (b *bench) measureStreams(ctx context.Context, _ int, r *report.Figures) error {
	alone, err := b.peakWithStreams(ctx, 1)
	if err != nil {
		return err
	}
	peak, err := b.peakWithStreams(ctx, streams)
	if err != nil {
		return err
	}
	r.Record(report.Figure{Name: fmt.Sprintf("peak memory, %d streams at once", streams), Unit: "MB"}, float64(peak)/1e6)
	r.Record(report.Figure{Name: "memory per stream", Unit: "KB"}, float64(peak-alone)/1e3/(streams-1))
	return nil
}

// peakWithStreams keeps count streams open at once, and returns Warmgate's peak memory. No stream gets its second token
// until all have had their first.
func (b *bench) peakWithStreams(ctx context.Context, count int) (int64, error) {
	const warmUp = 1
	allOpen := make(chan struct{})
	t := &trial{tool: warmgate, job: uniformJob(count, count, 1024, 8)}
	t.backend = &backend{interval: 250 * time.Millisecond, countTokens: countWords, onFirstToken: func(ctx context.Context, n int) {
		switch n {
		case warmUp:
		case warmUp + count:
			close(allOpen)
		default:
			select {
			case <-allOpen:
			case <-ctx.Done():
			}
		}
	}}
	if err := b.runTrial(ctx, t); err != nil {
		return 0, err
	}
	if _, mostOpen := t.backend.counts(); mostOpen != count {
		return 0, fmt.Errorf("the backend had at most %d streams open, not %d", mostOpen, count)
	}
	return t.peak, nil
}
