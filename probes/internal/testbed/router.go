package testbed

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/app"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/probes/internal/client"
	"github.com/warmgate/warmgate/routing"
)

// Router is the router that `warmgate serve` runs, on loopback. It requires a key of its own, since it holds the
// engines' key.
type Router struct {
	*app.Router
	URL    string // its root
	Client client.Client
	exact  bool
	log    *os.File
}

// RouterOptions configure the router in front of a fleet.
type RouterOptions struct {
	Workers   []Worker // reached through their recorders, if they have them
	Routing   string
	Tokenizer string // unless the user gave one
	LogFile   string
	Tune      func(*config.Config) // optional
}

// ShowFailures tunes a router for a measurement. A retry would hide a lost request, and a fall-back a failed handoff.
func ShowFailures(cfg *config.Config) { cfg.Retries, cfg.PrefillFallback = 0, "refuse" }

// SkipsEvents reports whether w's KV events must not be read, because its production router would then lose them.
// Events at a given address are published over ZeroMQ, to every reader.
func (r *Connector) SkipsEvents(w Worker) bool {
	return w.Kind == inference.TRTLLM && cmp.Or(w.Events, config.EventsOff) == config.EventsOff && r.setup.Plan == "" && !r.setup.Sim && !r.setup.TakeEvents
}

// StartRouter starts a router in this process. It does not wait for the workers to be ready.
func (r *Connector) StartRouter(options RouterOptions) (*Router, error) {
	cfg := r.setup.Config
	cfg.Listen, cfg.AdminListen = "127.0.0.1:0", "127.0.0.1:0"
	cfg.Routing = options.Routing
	cfg.RouteHeaders = true
	cfg.APIKeys = []config.APIKey{{Name: "probe", Secret: rand.Text()}}
	cfg.AdminToken = rand.Text()
	cfg.Resumes = 0 // A stream that an engine breaks off is a finding, which another engine must not make good.
	cfg.Backends = nil
	cfg.Lookups = nil // The environment may name production's engines, even when the probe has launched its own.
	if len(cfg.Tokenizers) == 0 && options.Tokenizer != "" {
		cfg.Tokenizers = map[string]string{"": options.Tokenizer}
	}
	for _, w := range options.Workers {
		backend := w.Backend
		backend.Weight = 1
		if backend.Via != "" {
			backend.Scheme = "http" // The recorder handles TLS to the engine.
		}
		if r.SkipsEvents(w) {
			backend.Events, backend.Replay = config.EventsOff, ""
		}
		cfg.Backends = append(cfg.Backends, backend)
	}
	if options.Tune != nil {
		options.Tune(&cfg)
	}
	log, err := os.Create(options.LogFile)
	if err != nil {
		return nil, err
	}
	router, err := app.Start(cfg, app.Options{Version: r.setup.Version, Log: log, Stdout: io.Discard})
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	through := r.Client()
	through.Key = cfg.APIKeys[0].Secret
	return &Router{Router: router, URL: "http://" + router.Addr(), Client: through, exact: options.Routing == "exact", log: log}, nil
}

// Serves reports whether a replica is in full service: ready, neither avoided nor recovering and, if it has to be, attested.
func (r *Router) Serves(replica admin.Replica) bool {
	attested := !r.exact || replica.Role == config.Decode || replica.Cache != nil && replica.Cache.Routing == "exact"
	return replica.State == fleet.Ready && !replica.Avoided && replica.Symptom != routing.Recovering && attested
}

// Settle waits up to timeout until every replica serves or has failed attestation, and returns the replicas. Those
// that failed get a further grace period, since event sockets can open after the HTTP port, and the router tries again
// within seconds.
func (r *Router) Settle(ctx context.Context, timeout, grace time.Duration) (replicas []admin.Replica) {
	const interval = 10 * time.Millisecond
	all := func(is func(admin.Replica) bool) func() bool {
		return func() bool {
			replicas = r.Status().Replicas
			return !slices.ContainsFunc(replicas, func(replica admin.Replica) bool { return !is(replica) })
		}
	}
	Until(ctx, timeout, interval, all(func(replica admin.Replica) bool {
		return r.Serves(replica) || replica.Cache != nil && replica.Cache.Step != "" && !replica.Cache.Undecided
	}))
	Until(ctx, grace, interval, all(r.Serves))
	return replicas
}

// Stop closes the router without waiting long for open requests, since the probe no longer needs their answers.
func (r *Router) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = r.Shutdown(ctx)
	_ = r.log.Close()
}

// Until polls a condition, and reports whether it held before the timeout passed or ctx ended.
func Until(ctx context.Context, timeout, interval time.Duration, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for !holds() {
		if !pause.For(ctx, interval) {
			return false
		}
	}
	return true
}
