package app

import (
	"fmt"

	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine/feed"
)

// listenCluster opens the cluster port, and returns the function that elects a reader for an engine's events.
// That is nil for a router on its own.
func (r *Router) listenCluster(cfg config.Config) (elect func(url string) feed.Election, err error) {
	if cfg.ClusterListen == "" {
		return nil, nil
	}
	options := cluster.Options{
		Listen: cfg.ClusterListen, Advertise: cfg.ClusterAdvertise, Version: r.options.Version, Reach: r.options.ReachPeer, Resolver: r.options.Resolver,
	}
	parts := cluster.Parts{Fleet: r.fleet, Router: r.routing, Metrics: r.metrics.Cluster(r.countMembers), Log: r.log}
	if r.cluster, err = cluster.Listen(options, clusterSettings(cfg), parts); err != nil {
		return nil, ListenError{fmt.Errorf("--cluster-listen: %w", err)}
	}
	return r.cluster.Elect, nil
}

func (r *Router) countMembers() map[string]int {
	byState := map[string]int{cluster.Alive: 0, cluster.Silent: 0, cluster.Lost: 0}
	for _, m := range r.cluster.Status().Members {
		byState[m.State]++
	}
	return byState
}

func (r *Router) clusterStatus() *cluster.Status {
	if r.cluster == nil {
		return nil
	}
	return new(r.cluster.Status())
}
