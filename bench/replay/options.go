package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/warmgate/warmgate/probes/workload"
)

// standard is the fleet for which the targets are set.
var standard = model{
	replicas: 8, cacheBlocks: 1024, prefillRate: 10_000, decodeStep: 25 * time.Millisecond, halfSpeedBatch: 64,
}

// standardLoop is the closed loop for which the targets are set, on caches of sessionCacheBlocks.
var standardLoop = loop{open: 160, maxPause: workload.MaxThink, rampUp: 10 * time.Minute, warmUp: 30 * time.Minute, end: 150 * time.Minute}

const sessionCacheBlocks = 2048

type options struct {
	model
	trace string
	rates []float64

	sessions string
	loop     loop
	rule     rule
	json     bool
}

// parseOptions reports any error to stderr as well.
func parseOptions(args []string, stderr io.Writer) (*options, error) {
	o := &options{model: standard, rates: []float64{0.5, 1, 1.5}, loop: standardLoop, rule: ours}
	flags := flag.NewFlagSet("replay", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&o.trace, "trace", "", "Mooncake trace `file`")
	flags.StringVar(&o.sessions, "sessions", "", "`file` or folder of agent sessions, to replay in a closed loop")
	flags.IntVar(&o.loop.open, "open", o.loop.open, "sessions that are open at once")
	flags.DurationVar(&o.loop.maxPause, "max-pause", o.loop.maxPause, "longest pause between a session's turns")
	flags.DurationVar(&o.rule.maxHold, "max-hold", o.rule.maxHold, "the router's setting, for sessions")
	flags.BoolVar(&o.rule.byPrefix, "prefix", false, "route sessions by prefix, and not exactly")
	flags.IntVar(&o.rule.routers, "routers", 1, "routers in a cluster, which get the sessions' turns in turn")
	flags.BoolVar(&o.json, "json", false, "print Warmgate's figures for the sessions as JSON, and run no other rule")
	flags.IntVar(&o.replicas, "replicas", o.replicas, "number of replicas")
	flags.IntVar(&o.cacheBlocks, "cache-blocks", 0, "512-token blocks in each replica's cache (default 1024, or 2048 for sessions)")
	flags.Float64Var(&o.prefillRate, "prefill-rate", o.prefillRate, "tokens a second that a replica prefills")
	flags.DurationVar(&o.decodeStep, "decode-step", o.decodeStep, "time for an output token, before batching slows it")
	flags.IntVar(&o.halfSpeedBatch, "half-speed-batch", o.halfSpeedBatch, "batch that doubles the decode step")
	flags.BoolVar(&o.kvBound, "kv-bound", false, "make a prompt wait until it fits in the cache beside those running (always so for sessions)")
	flags.BoolVar(&o.prefillStalls, "prefill-stalls", false, "stop a replica's decoding while it prefills")
	flags.Func("rates", "`multiples` of the trace's own rate (default 0.5,1,1.5)", o.setRates)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if o.sessions != "" {
		o.cacheBlocks = cmp.Or(o.cacheBlocks, sessionCacheBlocks)
	}
	o.cacheBlocks = cmp.Or(o.cacheBlocks, standard.cacheBlocks)
	if err := o.validate(flags.Args()); err != nil {
		fmt.Fprintln(stderr, "replay:", err)
		return nil, err
	}
	return o, nil
}

func (o *options) setRates(list string) error {
	o.rates = nil
	for field := range strings.SplitSeq(list, ",") {
		rate, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
		if err != nil || !within(rate, 0.001, 1000) {
			return fmt.Errorf("%q is not a number from 0.001 to 1000", field)
		}
		o.rates = append(o.rates, rate)
	}
	return nil
}

func (o *options) validate(rest []string) error {
	switch {
	case (o.trace == "") == (o.sessions == ""):
		return errors.New("give either -trace or -sessions")
	case o.json && o.sessions == "":
		return errors.New("-json is for -sessions")
	case !within(o.loop.open, 1, 100_000):
		return errors.New("-open must be from 1 to 100000")
	case !within(o.rule.routers, 1, 16):
		return errors.New("-routers must be from 1 to 16")
	case !within(o.rule.maxHold, 0, time.Hour) || !within(o.loop.maxPause, 0, time.Hour):
		return errors.New("-max-hold and -max-pause must be from 0 to 1h")
	case len(rest) > 0:
		return fmt.Errorf("unexpected argument %q", rest[0])
	case !within(o.replicas, 1, 4096):
		return errors.New("-replicas must be from 1 to 4096")
	case !within(o.cacheBlocks, 1, 1<<24):
		return errors.New("-cache-blocks must be from 1 to 16777216")
	case !within(o.prefillRate, 1, 1e12):
		return errors.New("-prefill-rate must be from 1 to 1e12")
	case !within(o.decodeStep, time.Microsecond, time.Minute):
		return errors.New("-decode-step must be from 1us to 1m")
	case o.halfSpeedBatch < 1:
		return errors.New("-half-speed-batch must be positive")
	}
	return nil
}

func within[T int | float64 | time.Duration](v, low, high T) bool { return low <= v && v <= high }
