package main

import (
	"context"
	"fmt"
	"time"

	"github.com/warmgate/warmgate/bench/internal/load"
	"github.com/warmgate/warmgate/bench/internal/report"
	"github.com/warmgate/warmgate/internal/sim"
)

const (
	usualReplicas = 8
	chatTokens    = 8_000
	chatsAtOnce   = 16
	// turnsToFill is how many turns bring as many new tokens as the caches hold, so that the measured window includes
	// evictions.
	turnsToFill = 512
)

var exactCPU = measure{
	name: "exact",
	figures: []report.Measure{
		{
			Title:   fmt.Sprintf("CPU per turn, chats to %d tokens, by cache", chatTokens),
			Unit:    "µs",
			Targets: toRustRouters(report.Target{MaxRatio: 1}),
		},
		{Name: "exact-hits", Title: "Hit rate of those chats, simulated", Unit: "%"},
	},

	rows:      rowsOf(usualReplicas, smg, vllmRouter, warmgate),
	simulated: instantEngine(2048),
	take: func(ctx context.Context, t *trial) ([]report.Sample, error) {
		t.client.RunChats(ctx, chatTokens, chatsAtOnce)
		if err := t.awaitReplies(ctx, turnsToFill); err != nil {
			return nil, err
		}
		hitRate := t.watchHitRate()
		samples, err := t.sampleCPU(ctx)
		if err != nil {
			return nil, err
		}
		hits := samples[0]
		hits.Value = hitRate()
		return append(samples, hits), nil
	},
}

// instantEngine has a cache of that many blocks of 16 tokens, and takes no time to answer.
func instantEngine(blocks int) *sim.Config {
	return &sim.Config{Models: []string{load.Model}, Blocks: blocks, Instant: true, Events: true, KeepAlive: time.Hour}
}

func (t *trial) awaitReplies(ctx context.Context, n int64) error {
	return await(ctx, func() error {
		if got := t.client.Received(); got < n {
			return fmt.Errorf("%d of %d replies", got, n)
		}
		return nil
	})
}
