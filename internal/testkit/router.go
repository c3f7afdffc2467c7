// Package testkit starts whole routers and engines on loopback, for tests.
package testkit

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/app"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
)

// AdminToken is the token of every router that Config describes.
const AdminToken = "test-admin-token"

// Router is a running router with a client of its own.
type Router struct {
	*app.Router
	Client *http.Client
	URL    string
	Log    *Buffer // its log and its access log

	t        testing.TB
	stopOnce sync.Once
	stopErr  error
}

// Config returns settings for free ports and quick health checks. The backends are named a, b, c and so on.
func Config(t testing.TB, specs ...string) config.Config {
	t.Helper()
	cfg := config.Default()
	cfg.Listen, cfg.AdminListen, cfg.AdminToken = "127.0.0.1:0", "127.0.0.1:0", AdminToken
	cfg.Routing, cfg.RouteHeaders, cfg.HealthInterval = "least-load", true, 20*time.Millisecond
	for i, spec := range specs {
		backend, err := config.ParseBackend(fmt.Sprintf("%s,name=%c", spec, 'a'+i))
		Must(t, err)
		cfg.Backends = append(cfg.Backends, backend)
	}
	return cfg
}

// ExactConfig is Config for exact routing, with the simulator's tokenizer.
func ExactConfig(t testing.TB, specs ...string) config.Config {
	t.Helper()
	cfg := Config(t, specs...)
	cfg.Routing, cfg.Tokenizers, cfg.TokenizeTimeout = "exact", map[string]string{"": t.TempDir()}, patience
	Must(t, sim.WriteTokenizer(cfg.Tokenizers[""]))
	return cfg
}

// WaitExact waits until every replica that needs it is attested.
func (r *Router) WaitExact() {
	r.t.Helper()
	Eventually(r.t, "every replica is attested", func() bool {
		return !slices.ContainsFunc(r.Status().Replicas, func(replica admin.Replica) bool {
			return replica.Cache == nil || replica.Cache.Routing != "exact"
		})
	})
}

// Start returns a router that may have no ready replica yet. It stops when the test ends.
// It keeps state only in a folder that cfg names.
func Start(t testing.TB, cfg config.Config, tune ...func(*app.Options)) *Router {
	t.Helper()
	r := &Router{t: t, Log: &Buffer{}}
	options := app.Options{Version: "test", Log: r.Log, Stdout: r.Log, KeepState: cfg.StateDir != ""}
	for _, change := range tune {
		change(&options)
	}
	var err error
	r.Router, err = app.Start(cfg, options)
	Must(t, err)
	r.Log.flush = r.FlushLog
	r.URL = "http://" + r.Addr()
	r.Client = &http.Client{
		Transport:     &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = r.Stop(ctx) // Cutting what the test left open is the point.
		r.Client.CloseIdleConnections()
		if strings.Contains(r.Log.String(), "panic") {
			t.Error("the router panicked")
		}
		if t.Failed() {
			t.Logf("router log:\n%.20000s", r.Log)
		}
	})
	return r
}

// StartReady is Start, once every replica is ready.
func StartReady(t testing.TB, cfg config.Config, tune ...func(*app.Options)) *Router {
	t.Helper()
	r := Start(t, cfg, tune...)
	Eventually(t, "every replica is ready", func() bool {
		for _, replica := range r.Status().Replicas {
			if replica.State != fleet.Ready {
				return false
			}
		}
		return true
	})
	Must(t, r.WaitReady(t.Context(), len(cfg.Backends)))
	return r
}

// Stop shuts the router down, once.
func (r *Router) Stop(ctx context.Context) error {
	r.stopOnce.Do(func() { r.stopErr = r.Shutdown(ctx) })
	return r.stopErr
}

// Replica returns the status of the newest replica of that name, or the zero value.
func (r *Router) Replica(name string) (status admin.Replica) {
	for _, replica := range r.Status().Replicas {
		if replica.Name == name {
			status = replica
		}
	}
	return status
}

// WaitState waits for a replica to reach a state.
func (r *Router) WaitState(name string, state fleet.State) {
	r.t.Helper()
	Eventually(r.t, fmt.Sprintf("replica %s is %s", name, state), func() bool { return r.Replica(name).State == state })
}

// Metric scrapes the router and sums the samples of that name whose labels include all those given, as `key="value"`.
func (r *Router) Metric(name string, labels ...string) (sum float64) {
	r.t.Helper()
samples:
	for line := range strings.Lines(r.Admin(http.MethodGet, "/metrics", "").Body) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(line, label) {
				continue samples
			}
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		Must(r.t, err)
		sum += value
	}
	return sum
}

// WaitMetric waits for Metric to give want.
func (r *Router) WaitMetric(want float64, name string, labels ...string) {
	r.t.Helper()
	Eventually(r.t, fmt.Sprintf("%s%v is %g", name, labels, want), func() bool { return r.Metric(name, labels...) == want })
}

// WaitIdle waits until the router holds nothing for any request.
func (r *Router) WaitIdle() {
	r.t.Helper()
	for _, gauge := range []string{"warmgate_in_flight_requests", "warmgate_queued_requests", "warmgate_buffered_bytes"} {
		r.WaitMetric(0, gauge)
	}
}
