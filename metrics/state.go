package metrics

import (
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// State is what the router holds at the moment of a scrape.
type State struct {
	Replicas      map[string]ReplicaState // by name
	Queued        map[string]int          // by model
	BufferedBytes int64
	Connections   int
}

// ReplicaState is one replica's part of State.
type ReplicaState struct {
	State    string
	Engine   string
	InFlight int
	// Simulated marks figures that come from no real engine.
	Simulated bool
}

var (
	replicaStates = []string{"starting", "ready", "ejected", "draining", "leaving"}

	stateDesc       = prometheus.NewDesc("warmgate_replica_state", "1 for the state that a replica is in, else 0.", []string{"replica", "state"}, nil)
	infoDesc        = prometheus.NewDesc("warmgate_replica_info", "Always 1.", []string{"replica", "engine", "simulated"}, nil)
	inFlightDesc    = prometheus.NewDesc("warmgate_in_flight_requests", "Requests that a replica is serving.", []string{"replica"}, nil)
	queuedDesc      = prometheus.NewDesc("warmgate_queued_requests", "Requests waiting for a free replica.", []string{"model"}, nil)
	bufferedDesc    = prometheus.NewDesc("warmgate_buffered_bytes", "Memory that request bodies hold.", nil, nil)
	connectionsDesc = prometheus.NewDesc("warmgate_client_connections", "Open client connections.", nil, nil)
)

// stateCollector reads gauges when scraped, so that they cost requests nothing and cannot drift.
type stateCollector struct {
	m    *Metrics
	read func() State
}

func (stateCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{stateDesc, infoDesc, inFlightDesc, queuedDesc, bufferedDesc, connectionsDesc} {
		out <- desc
	}
}

func (c stateCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	state := c.read()
	for name, replica := range state.Replicas {
		simulated := "false"
		if replica.Simulated {
			simulated = "true"
		}
		gauge(infoDesc, 1, name, replica.Engine, simulated)
		gauge(inFlightDesc, float64(replica.InFlight), name)
		for _, candidate := range replicaStates {
			value := 0.0
			if candidate == replica.State {
				value = 1
			}
			gauge(stateDesc, value, name, candidate)
		}
	}
	for model, queued := range c.queuedByLabel(state.Queued) {
		gauge(queuedDesc, float64(queued), model)
	}
	gauge(bufferedDesc, float64(state.BufferedBytes))
	gauge(connectionsDesc, float64(state.Connections))
}

func (c stateCollector) queuedByLabel(byModel map[string]int) map[string]int {
	c.m.mu.RLock()
	defer c.m.mu.RUnlock()
	byLabel := map[string]int{}
	room := maxModels - len(c.m.models) // for models that have had no request yet
	for _, model := range slices.Sorted(maps.Keys(byModel)) {
		label := model
		if _, known := c.m.models[model]; !known {
			if room--; room < 0 {
				label = otherModels
			}
		}
		byLabel[label] += byModel[model]
	}
	return byLabel
}
