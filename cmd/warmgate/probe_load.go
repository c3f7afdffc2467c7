package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/result"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/load"
)

func loadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load",
		Short: "Measure latency and throughput, or find the highest rate that meets an SLO",
		Example: `  warmgate probe load --sim
  warmgate probe load --url http://gpu1:8000 --rate 2,4,8 --input-tokens 2000
  warmgate probe load --backend http://gpu1:8000 --backend http://gpu2:8000 --slo ttft.p99=800ms,tpot.p99=40ms
  warmgate probe load --url http://router:8080/v1 --trace conversation.jsonl --speed 2`,
		Args: cobra.NoArgs,
	}
	var o load.Options
	own, w := cmd.Flags(), &o.Workload
	own.StringVar(&o.URL, "url", "", "send straight to this OpenAI-compatible `URL`, with no router of the probe's own")
	flags := bindProbe(cmd)
	own.StringVar(&o.Routing, "routing", "", "`POLICY` of the probe's router: exact (default), prefix, least-load or rr")
	own.Float64SliceVar(&o.Rates, "rate", nil, "`REQUESTS` a second; a comma list makes a sweep")
	own.StringVar(&o.Arrivals, "arrivals", "", "`KIND` of arrivals at a rate: poisson (default) or constant")
	own.IntSliceVar(&o.Concurrencies, "concurrency", nil, fmt.Sprintf("`REQUESTS` at once; a comma list makes a sweep (default %d)", load.DefaultConcurrency))
	own.Float64SliceVar(&o.Speeds, "speed", nil, "`FACTOR` on a trace's own clock; a comma list makes a sweep (default 1)")
	own.IntVar(&o.Requests, "requests", 0, "end each step after `N` requests")
	own.DurationVar(&o.Duration, "duration", 0, fmt.Sprintf("send each step for this long (default %s, or a whole file)", load.DefaultDuration))
	own.StringVar(&o.SLO, "slo", "", "`LIMITS` such as ttft.p99=800ms,tpot.p99=40ms: check the pace given, or search for a rate")
	own.Float64Var(&o.MaxRate, "max-rate", 0, fmt.Sprintf("the most `REQUESTS` a second that a search tries (default %d)", load.DefaultMaxRate))
	own.StringVar(&w.Kind, "workload", "", "`KIND`: unique (default), shared-prefix or chat")
	own.IntVar(&w.InputTokens, "input-tokens", 0, "new prompt `TOKENS` of a request (default 1024; shared-prefix 128; chat 256)")
	own.IntVar(&w.OutputTokens, "output-tokens", 0, "`TOKENS` of an answer (default 128)")
	own.IntVar(&w.PrefixTokens, "prefix-tokens", 0, "shared `TOKENS` before the new ones (shared-prefix 2048; chat none)")
	own.IntVar(&w.Prefixes, "prefixes", 0, "`N` different prefixes (shared-prefix 8; chat 1)")
	own.IntVar(&w.Turns, "turns", 0, "`N` requests in a chat (default 4)")
	own.StringVar(&w.File, "file", "", "send the requests in this JSONL `FILE`")
	own.StringVar(&o.Trace, "trace", "", "replay this Mooncake trace `FILE`")
	own.Uint64Var(&o.Seed, "seed", 0, "`N` that fixes arrivals; text is new each time")
	for _, other := range []string{"plan", "sim", "backend", "prefill", "decode", "routing"} {
		cmd.MarkFlagsMutuallyExclusive("url", other)
	}
	cmd.MarkFlagsMutuallyExclusive("rate", "concurrency", "speed")
	runProbe(flags, func(setup probes.Setup) (*result.Load, error) {
		// The options would take these for not given, and so measure something else in silence.
		for _, name := range []string{"slo", "file", "trace", "requests", "duration", "max-rate", "input-tokens", "output-tokens", "prefix-tokens", "prefixes", "turns"} {
			if flag := own.Lookup(name); flag.Changed && slices.Contains([]string{"", "0", "0s"}, flag.Value.String()) {
				return nil, probes.BadInput("--%s is 0 or empty: give it a value, or leave it out", name)
			}
		}
		return load.Run(cmd.Context(), setup, o)
	})
	return cmd
}
