package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/bench/internal/fetch"
	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/fleet"
)

// watchMetric reads the measure's counter, and returns a check that it has risen since. Warmgate's figures count only
// if they include the cost of keeping its metrics.
func (t *trial) watchMetric(ctx context.Context) (confirm func() error, err error) {
	if !t.proxy.hasAdmin {
		return func() error { return nil }, nil
	}
	metric := cmp.Or(t.measure.metric, "warmgate_requests_total")
	before, err := t.scrape(ctx, metric)
	return func() error {
		after, err := t.scrape(ctx, metric)
		if err == nil && after <= before {
			err = fmt.Errorf("%s did not rise: %g before, %g after", metric, before, after)
		}
		return err
	}, err
}

func (t *trial) scrape(ctx context.Context, metric string, labels ...string) (float64, error) {
	page, err := fetch.Get(ctx, "http://"+t.config.admin+"/metrics", "")
	if err != nil {
		return 0, err
	}
	return sumSeries(string(page), metric, labels...)
}

// sumSeries adds up a metric over the series that have the given labels, in Prometheus's text format.
func sumSeries(page, metric string, labels ...string) (float64, error) {
	var sum float64
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, metric+"{") && !strings.HasPrefix(line, metric+" ") {
			continue
		}
		if slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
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
	profile, err := fetch.Get(ctx, "http://"+t.config.admin+"/debug/pprof/"+query, t.config.adminToken)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s-%d.pprof", t.measure, t.round)
	if t.row != t.proxy.name {
		name = t.row + "-" + name
	}
	return os.WriteFile(filepath.Join(t.opts.profileDir, name), profile, 0o600)
}

// confirmReplicas fails unless every replica is ready. If routing is by cache, each must also be attested and use the
// local tokenizer.
func confirmReplicas(ctx context.Context, s proxyConfig) error {
	client, err := admin.NewClient(s.admin, s.adminToken)
	if err != nil {
		return err
	}
	status, err := client.Status(ctx)
	if err != nil {
		return err
	}
	for _, r := range status.Replicas {
		if r.State != fleet.Ready {
			return fmt.Errorf("replica %s is %s: %s", r.Name, r.State, r.Reason)
		}
		if s.byCache && (r.Cache == nil || r.Cache.Routing != "exact" || r.Cache.Tokens != "local") {
			return fmt.Errorf("replica %s is not exact with local tokens: %+v", r.Name, r.Cache)
		}
	}
	return nil
}

// confirmMatched fails unless each of a fresh process's requests was placed by that kind of match.
func (t *trial) confirmMatched(ctx context.Context, match string) error {
	routed, err := t.scrape(ctx, "warmgate_cache_routed_total", fmt.Sprintf("match=%q", match))
	if replies := t.received(); err == nil && int64(routed) < max(1, replies) {
		err = fmt.Errorf("only %.0f of %d requests were routed by %s match", routed, replies, match)
	}
	return err
}
