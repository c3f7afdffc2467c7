package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Cluster is the collectors of a router that gossips with others.
type Cluster struct {
	messages, bytes, dropped *prometheus.CounterVec
}

// Cluster registers them, once. The members function counts those in a state, and is called on each scrape.
func (m *Metrics) Cluster(members func(state string) int) *Cluster {
	with := promauto.With(m.registry)
	for _, state := range []string{"alive", "silent", "lost"} {
		with.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "warmgate_cluster_members", Help: "Routers in the cluster, this one included.", ConstLabels: prometheus.Labels{"state": state},
		}, func() float64 { return float64(members(state)) })
	}
	// Each series is there from the start, so that a rate sees its first rise.
	counter := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vec := with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range values {
			vec.WithLabelValues(value)
		}
		return vec
	}
	return &Cluster{
		messages: counter("warmgate_cluster_messages_total", "Reports between this router and others.", "direction", "sent", "received"),
		bytes:    counter("warmgate_cluster_bytes_total", "Bytes in those reports.", "direction", "sent", "received"),
		dropped: counter("warmgate_cluster_dropped_total", "Messages that could not be read, and news that found no room.", "reason",
			"version", "corrupt", "foreign", "overflow"),
	}
}

// Sent counts a report of that many bytes.
func (c *Cluster) Sent(bytes int) { c.count("sent", bytes) }

// Received counts a report of that many bytes.
func (c *Cluster) Received(bytes int) { c.count("received", bytes) }

func (c *Cluster) count(direction string, bytes int) {
	c.messages.WithLabelValues(direction).Inc()
	c.bytes.WithLabelValues(direction).Add(float64(bytes))
}

// Dropped counts n messages or items of news.
func (c *Cluster) Dropped(reason string, n int) { c.dropped.WithLabelValues(reason).Add(float64(n)) }
