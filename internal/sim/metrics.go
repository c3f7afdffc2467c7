package sim

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type labels = prometheus.Labels

// metricsHandler reads each rank's counters at every scrape, and reports them under the engine's own names.
func (e *Engine) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for rank := range e.ranks {
			for _, m := range e.dialect.metrics(e.cfg, rank, e.RankStats(rank)) {
				out <- m
			}
		}
	}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// series is a counter if its name ends in _total, and otherwise a gauge.
func series[T int | float64](name string, l labels, value T) prometheus.Metric {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	return prometheus.MustNewConstMetric(prometheus.NewDesc(name, "Simulated.", nil, l), kind, float64(value))
}

// histogram has a count and a sum, and no buckets.
func histogram(name string, l labels, count int, sum float64) prometheus.Metric {
	return prometheus.MustNewConstHistogram(prometheus.NewDesc(name, "Simulated.", nil, l), uint64(count), sum, nil)
}

// modelLabels are the labels of SGLang and TensorRT-LLM, which name the rank only if there are several.
func modelLabels(cfg Config, rank int) labels {
	l := labels{"model_name": cfg.Models[0]}
	if cfg.Ranks > 1 {
		l["dp_rank"] = strconv.Itoa(rank)
	}
	return l
}

func cacheUsage(cfg Config, s Stats) float64 { return float64(s.UsedBlocks) / float64(cfg.Blocks) }
