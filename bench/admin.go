package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// watchMetric reads the measure's counter, and returns a check that it has risen since.
// Warmgate's figures count only if it paid for its metrics.
func (t *trial) watchMetric(ctx context.Context) (confirm func() error, err error) {
	if !t.proxy.hasAdmin {
		return func() error { return nil }, nil
	}
	before, err := t.scrape(ctx, t.measure.metric)
	return func() error {
		after, err := t.scrape(ctx, t.measure.metric)
		if err == nil && after <= before {
			err = fmt.Errorf("%s did not rise: %g before, %g after", t.measure.metric, before, after)
		}
		return err
	}, err
}

func (t *trial) scrape(ctx context.Context, metric string) (float64, error) {
	page, err := get(ctx, "http://"+t.site.admin+"/metrics", "")
	if err != nil {
		return 0, err
	}
	return sumSeries(string(page), metric)
}

// sumSeries adds up a metric over all its labels, in Prometheus's text format.
func sumSeries(page, metric string) (float64, error) {
	var sum float64
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, metric+"{") && !strings.HasPrefix(line, metric+" ") {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' ')+1:]), 64)
		if err != nil {
			return 0, fmt.Errorf("metric %s: %w", metric, err)
		}
		sum += value
	}
	return sum, nil
}

// saveProfile fetches a profile from /debug/pprof/, if profiles were asked for.
func (t *trial) saveProfile(ctx context.Context, query string) error {
	if !t.proxy.hasAdmin || t.opts.profileDir == "" {
		return nil
	}
	profile, err := get(ctx, "http://"+t.site.admin+"/debug/pprof/"+query, t.site.adminToken)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s-%d.pprof", t.measure, t.round)
	if t.row != t.proxy.name {
		name = t.row + "-" + name
	}
	return os.WriteFile(filepath.Join(t.opts.profileDir, name), profile, 0o600)
}
