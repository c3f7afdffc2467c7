package sim

import (
	"net/http"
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
	for _, m := range e.dialect.metrics(e.cfg) {
		opts := prometheus.Opts{Name: m.name, Help: "Simulated.", ConstLabels: m.labels}
		value := func() float64 { return m.value(e.Stats()) }
		if strings.HasSuffix(m.name, "_total") {
			registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts(opts), value))
		} else {
			registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts(opts), value))
		}
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
