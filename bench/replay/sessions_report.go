package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/warmgate/warmgate/probes/workload"
)

// reportSessions prints a closed loop's figures, beside those of round-robin and of a router that holds nothing.
func reportSessions(o *options, out io.Writer) error {
	sessions, err := workload.LoadSessions(o.sessions)
	if err != nil {
		return err
	}
	if o.json {
		return json.NewEncoder(out).Encode(o.loop.play(sessions, o.model, o.rule))
	}
	fmt.Fprintf(out, "Simulated: %d of %d sessions open at once; %d replicas, each with %d blocks of %d tokens and prefill at %v tokens/s\n",
		o.loop.open, len(sessions), o.replicas, o.cacheBlocks, workload.BlockSize, o.prefillRate)
	fmt.Fprintf(out, "%-28s %14s %9s %13s %8s %11s\n", "rule", "turns a minute", "hit rate", "mean TTFT, s", "p90, s", "longest, s")
	notHolding := o.rule
	notHolding.name = "warmgate, holding nothing"
	notHolding.maxHold = 0
	for _, r := range []rule{roundRobin, notHolding, o.rule} {
		got := o.loop.play(sessions, o.model, r)
		fmt.Fprintf(out, "%-28s %14.1f %9.3f %13.1f %8.1f %11.0f\n",
			r.name, got.TurnsPerMinute, got.HitRate, got.MeanTTFT, got.P90TTFT, got.LongestTTFT)
	}
	return nil
}
