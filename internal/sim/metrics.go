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

func running(s Stats) float64         { return float64(s.Running) }
func waiting(s Stats) float64         { return float64(s.Waiting) }
func preemptions(s Stats) float64     { return float64(s.Preemptions) }
func promptTokens(s Stats) float64    { return float64(s.PromptTokens) }
func cachedTokens(s Stats) float64    { return float64(s.CachedTokens) }
func generatedTokens(s Stats) float64 { return float64(s.GeneratedTokens) }

func cacheUsage(cfg Config) func(Stats) float64 {
	return func(s Stats) float64 { return float64(s.UsedBlocks) / float64(cfg.Blocks) }
}

func constant(n int) func(Stats) float64 {
	return func(Stats) float64 { return float64(n) }
}

func (e *Engine) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	for rank := range e.ranks {
		for _, m := range e.dialect.metrics(e.cfg) {
			if len(e.ranks) > 1 {
				m.labels[e.dialect.rankLabel] = strconv.Itoa(rank)
			}
			registry.MustRegister(m.collector(func() Stats { return e.RankStats(rank) }))
		}
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (m metric) collector(stats func() Stats) prometheus.Collector {
	opts := prometheus.Opts{Name: m.name, Help: "Simulated.", ConstLabels: m.labels}
	value := func() float64 { return m.value(stats()) }
	if strings.HasSuffix(m.name, "_total") {
		return prometheus.NewCounterFunc(prometheus.CounterOpts(opts), value)
	}
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts(opts), value)
}
