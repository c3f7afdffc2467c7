// Package demo runs the router in front of simulated replicas, and sends it sample traffic.
package demo

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/warmgate/warmgate/internal/app"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
)

// Model is the name that the replicas serve.
const Model = sim.DefaultModel

const anyLoopbackPort = "127.0.0.1:0"

// Fleet is a router and its simulated replicas.
type Fleet struct {
	Router  *app.Router
	engines []*sim.Engine
	dir     string // a temporary folder, with the tokenizer
}

// Start returns once every replica is ready, and attested if routing is exact. With anyPort, the router listens on free
// ports if its own are taken. The caller shuts the router down, then calls Close.
func Start(ctx context.Context, cfg config.Config, options app.Options, anyPort bool) (*Fleet, error) {
	return StartWith(ctx, cfg, options, anyPort, sim.Config{Events: true})
}

// StartWith is Start with replicas of the given kind.
func StartWith(ctx context.Context, cfg config.Config, options app.Options, anyPort bool, engines sim.Config) (*Fleet, error) {
	f := &Fleet{}
	cfg.RouteHeaders = true
	cfg.LogLevel = slog.LevelWarn
	err := errors.Join(f.startEngines(&cfg, engines), f.writeTokenizer(&cfg))
	if err == nil {
		f.Router, err = app.Start(cfg, options)
	}
	if _, taken := errors.AsType[app.ListenError](err); taken && anyPort {
		cfg.Listen, cfg.AdminListen = anyLoopbackPort, anyLoopbackPort
		f.Router, err = app.Start(cfg, options)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	wait := f.Router.WaitReady
	if cfg.Routing == "exact" {
		wait = f.Router.WaitExact
	}
	if err := wait(ctx, len(f.engines)); err != nil {
		return nil, errors.Join(err, f.Router.Shutdown(ctx), f.Close())
	}
	return f, nil
}

func (f *Fleet) startEngines(cfg *config.Config, engines sim.Config) error {
	for _, name := range []string{"sim-a", "sim-b", "sim-c"} {
		engine, err := sim.Start(anyLoopbackPort, engines)
		if err != nil {
			return err
		}
		f.engines = append(f.engines, engine)
		cfg.Backends = append(cfg.Backends, config.Backend{Name: name, Scheme: "http", Host: engine.Addr(), Weight: 1})
	}
	return nil
}

func (f *Fleet) writeTokenizer(cfg *config.Config) (err error) {
	if f.dir, err = os.MkdirTemp("", "warmgate-demo"); err != nil {
		return err
	}
	cfg.Tokenizers = map[string]string{"": f.dir}
	return sim.WriteTokenizer(f.dir)
}

// Close stops the replicas.
func (f *Fleet) Close() (err error) {
	err = os.RemoveAll(f.dir)
	for _, engine := range f.engines {
		err = errors.Join(err, engine.Close())
	}
	return err
}
