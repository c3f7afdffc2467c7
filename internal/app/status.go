package app

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/metrics"
)

// Ready reports whether the router should be sent traffic, and if not, why.
func (r *Router) Ready() (ready bool, reason string) { return r.door.Ready() }

// WaitReady returns once n replicas take requests.
func (r *Router) WaitReady(ctx context.Context, n int) error {
	for poll := time.Tick(5 * time.Millisecond); len(r.fleet.View().Any.Ready) < n; {
		select {
		case <-poll:
		case <-ctx.Done():
			return fmt.Errorf("waiting for %d ready replicas: %w", n, ctx.Err())
		}
	}
	return nil
}

// Status describes the router and its replicas.
func (r *Router) Status() admin.Status {
	status := admin.Status{Version: r.options.Version, Replicas: r.fleet.Status()}
	status.Ready, status.Reason = r.Ready()
	for _, queued := range r.dispatcher.Queued() {
		status.Queued += queued
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	status.Routing, status.ConfigError = r.config.Routing, r.configError
	return status
}

// AdminToken is the token that admin writes need.
func (r *Router) AdminToken() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.config.AdminToken, r.generatedToken)
}

func (r *Router) currentConfig() config.Config {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.config
}

func (r *Router) inFlight() (total int) {
	for _, replica := range r.fleet.Status() {
		total += replica.InFlight
	}
	return total
}

func (r *Router) metricsState() metrics.State {
	state := metrics.State{Replicas: map[string]metrics.ReplicaState{}, Queued: r.dispatcher.Queued()}
	state.BufferedBytes, state.Connections = r.door.Usage()
	// A replica that is leaving may share its name with the one that replaces it, which comes later.
	for _, s := range r.fleet.Status() {
		inFlight := state.Replicas[s.Name].InFlight + s.InFlight
		state.Replicas[s.Name] = metrics.ReplicaState{State: string(s.State), Engine: s.Engine, Simulated: s.Simulated, InFlight: inFlight}
	}
	return state
}
