package app

import (
	"fmt"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine/feed"
)

// listenCluster returns what attestation needs to share events. For a router on its own, that is nil.
func (r *Router) listenCluster(cfg config.Config) (turn func(url string) feed.Turn, err error) {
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
	return r.cluster.Turn, nil
}

func (r *Router) countMembers() map[string]int {
	byState := map[string]int{admin.Alive: 0, admin.Silent: 0, admin.Lost: 0}
	for _, m := range r.cluster.Status().Members {
		byState[m.State]++
	}
	return byState
}

func (r *Router) clusterStatus() *admin.Cluster {
	if r.cluster == nil {
		return nil
	}
	status := r.cluster.Status()
	c := &admin.Cluster{JoinError: status.JoinError, Encrypted: status.Encrypted}
	for _, m := range status.Members {
		c.Members = append(c.Members, admin.Member(m))
	}
	return c
}
