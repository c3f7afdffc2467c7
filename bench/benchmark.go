package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/warmgate/warmgate/bench/internal/host"
	"github.com/warmgate/warmgate/bench/internal/report"
)

// benchmark takes every chosen measure of every chosen proxy, and stops at the first fault.
func benchmark(ctx context.Context, opts *options) (*report.Report, error) {
	machine, err := host.Divide(maxDescriptors)
	if err != nil {
		return nil, err
	}
	versions, err := proxyVersions(ctx, opts)
	if err != nil {
		return nil, err
	}
	if opts.profileDir != "" {
		if err := os.MkdirAll(opts.profileDir, 0o750); err != nil {
			return nil, err
		}
	}
	outcome := &report.Report{
		Hardware: machine.String(),
		Versions: versions,
		Rounds:   opts.rounds,
		Seconds:  opts.duration.Seconds(),
		Profiled: opts.profileDir != "",
	}
	for _, m := range opts.measures {
		contenders := m.contenders(opts.proxies)
		if len(contenders) == 0 {
			continue
		}
		samples, err := interleave(ctx, opts, machine, m, contenders)
		if err != nil {
			return nil, err
		}
		outcome.Results = append(outcome.Results, report.Compare(m.Measure, names(contenders), samples))
	}
	return outcome, nil
}

// proxyVersions also finds every missing program before any time is spent.
func proxyVersions(ctx context.Context, opts *options) (map[string]string, error) {
	versions := map[string]string{}
	var missing error
	for _, p := range opts.proxies {
		version, err := p.version(ctx, *opts.programs[p.name])
		versions[p.name] = version
		missing = errors.Join(missing, err)
	}
	return versions, missing
}

// interleave has the contenders take turns, so that a noisy spell falls on all of them.
func interleave(ctx context.Context, opts *options, machine *host.Host, m measure, contenders []contender) (map[string][]report.Sample, error) {
	samples := map[string][]report.Sample{}
	for round := range opts.rounds {
		for _, c := range rotated(contenders, round) {
			t := &trial{opts: opts, machine: machine, measure: m, contender: c, round: round + 1}
			sample, err := t.run(ctx)
			if err != nil {
				return nil, fmt.Errorf("%s of %s, round %d: %w", m, c, t.round, err)
			}
			fmt.Fprintf(os.Stderr, "%-14s round %d/%d  %-9s %6.1f %s\n", m, t.round, opts.rounds, c, sample.Value, m.Unit)
			samples[c.row] = append(samples[c.row], sample)
		}
	}
	return samples, nil
}

// rotated gives each item its turn at going first.
func rotated[T any](items []T, by int) []T {
	by %= len(items)
	return slices.Concat(items[by:], items[:by])
}
