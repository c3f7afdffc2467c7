package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

// standard is the fleet for which the targets are set.
var standard = model{
	replicas: 8, cacheBlocks: 1024, prefillRate: 10_000, decodeStep: 25 * time.Millisecond, halfSpeedBatch: 64,
}

type options struct {
	model
	trace string
	rates []float64
}

// parseOptions reports any error to stderr as well.
func parseOptions(args []string, stderr io.Writer) (*options, error) {
	o := &options{model: standard, rates: []float64{0.5, 1, 1.5}}
	flags := flag.NewFlagSet("replay", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&o.trace, "trace", "", "Mooncake trace `file` (required)")
	flags.IntVar(&o.replicas, "replicas", o.replicas, "number of replicas")
	flags.IntVar(&o.cacheBlocks, "cache-blocks", o.cacheBlocks, "512-token blocks in each replica's cache")
	flags.Float64Var(&o.prefillRate, "prefill-rate", o.prefillRate, "tokens a second that a replica prefills")
	flags.DurationVar(&o.decodeStep, "decode-step", o.decodeStep, "time for an output token, before batching slows it")
	flags.IntVar(&o.halfSpeedBatch, "half-speed-batch", o.halfSpeedBatch, "batch that doubles the decode step")
	flags.BoolVar(&o.kvBound, "kv-bound", false, "make a prompt wait until it fits in the cache beside those running")
	flags.Func("rates", "`multiples` of the trace's own rate (default 0.5,1,1.5)", o.setRates)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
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
	case o.trace == "":
		return errors.New("-trace is required")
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
