package sim

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type labels = prometheus.Labels

// metric is one series under an engine's own name: a counter if that ends in _total, else a gauge.
type metric struct {
	name   string
	labels labels
	value  func(Stats) float64
}

// histogram is a series with a count and a sum, and no buckets.
type histogram struct {
	name   string
	labels labels
	count  func(Stats) int
	sum    func(Stats) float64
}

func running(s Stats) float64         { return float64(s.Running) }
func waiting(s Stats) float64         { return float64(s.Waiting) }
func preemptions(s Stats) float64     { return float64(s.Preemptions) }
func promptTokens(s Stats) float64    { return float64(s.PromptTokens) }
func cachedTokens(s Stats) float64    { return float64(s.CachedTokens) }
func generatedTokens(s Stats) float64 { return float64(s.GeneratedTokens) }
func decodedTokens(s Stats) float64   { return float64(s.DecodedTokens) }

func cacheUsage(cfg Config) func(Stats) float64 {
	return func(s Stats) float64 { return float64(s.UsedBlocks) / float64(cfg.Blocks) }
}

func constant(n int) func(Stats) float64 {
	return func(Stats) float64 { return float64(n) }
}

func (e *Engine) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	for rank := range e.ranks {
		var metrics []metric
		var histograms []histogram
		if e.cfg.Role != "" && e.dialect.handoffMetrics != nil {
			metrics, histograms = e.dialect.handoffMetrics(e.cfg)
		}
		stats := func() Stats { return e.RankStats(rank) }
		for _, m := range append(metrics, e.dialect.metrics(e.cfg)...) {
			e.labelRank(m.labels, rank)
			registry.MustRegister(m.collector(stats))
		}
		for _, h := range histograms {
			e.labelRank(h.labels, rank)
			registry.MustRegister(h.collector(stats))
		}
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (e *Engine) labelRank(l labels, rank int) {
	if len(e.ranks) > 1 {
		l[e.dialect.rankLabel] = strconv.Itoa(rank)
	}
}

func (h histogram) collector(stats func() Stats) prometheus.Collector {
	desc := prometheus.NewDesc(h.name, "Simulated.", nil, h.labels)
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		s := stats()
		out <- prometheus.MustNewConstHistogram(desc, uint64(h.count(s)), h.sum(s), nil)
	})
}

func (m metric) collector(stats func() Stats) prometheus.Collector {
	opts := prometheus.Opts{Name: m.name, Help: "Simulated.", ConstLabels: m.labels}
	value := func() float64 { return m.value(stats()) }
	if strings.HasSuffix(m.name, "_total") {
		return prometheus.NewCounterFunc(prometheus.CounterOpts(opts), value)
	}
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts(opts), value)
}
