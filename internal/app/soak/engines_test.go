package soak_test

import (
	"crypto/tls"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/internal/testkit/ports"
)

const (
	engineKey, handoffKey = "soak-engine-key", "soak-handoff-key"
	// cacheTokens is little more than the longest prompt, so that blocks are evicted all the time.
	cacheTokens = 1 << 14
)

// fleet is the engines of one model.
type fleet struct {
	model, kind string
	split       bool
	engines     []*engine
}

// engine is a simulated engine that keeps its addresses when it restarts.
type engine struct {
	backend config.Backend
	config  sim.Config
	spare   bool // reloads may remove it
	running atomic.Pointer[sim.Engine]
}

func startFleet(t *testing.T, certificate kit.Certificate, kind, shape string, roles ...config.Role) *fleet {
	f := &fleet{model: kind + "-" + shape, kind: kind, split: roles[0] != ""}
	for i, role := range roles {
		scheme, secured := "http", (*tls.Config)(nil)
		if i%2 == 1 { // So each role of each fleet has both.
			scheme, secured = "https", serving(certificate)
		}
		backend, err := config.ParseReplica(role, fmt.Sprintf("%s://%s,name=%s-%d", scheme, steadyAddr(t), f.model, i))
		kit.Must(t, err)
		e := &engine{backend: backend, spare: i == 0, config: sim.Config{
			Engine: kind, Models: []string{f.model}, Role: string(role), APIKey: engineKey, HandoffKey: handoffKey, TLS: secured,
			BlockSize: 32, Blocks: cacheTokens / 32, PrefillRate: 500_000, DecodeStep: time.Millisecond,
			Events: true, EventsAddr: steadyAddr(t), ReplayAddr: steadyAddr(t), ReplayBuffer: 256,
			BootstrapAddr: steadyAddr(t), HandoffTimeout: 10 * time.Second,
		}}
		kit.Must(t, e.start())
		t.Cleanup(func() { _ = e.sim().Close() })
		f.engines = append(f.engines, e)
	}
	return f
}

func serving(certificate kit.Certificate) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{certificate.Pair}}
}

func trusting(certificate kit.Certificate) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: certificate.Roots, ServerName: "127.0.0.1"}
}

func (e *engine) sim() *sim.Engine { return e.running.Load() }

func (e *engine) start() error {
	started, err := sim.Start(e.backend.Host, e.config)
	if err == nil {
		e.running.Store(started)
	}
	return err
}

// steadyAddr is one that nothing takes while its engine is down.
func steadyAddr(t *testing.T) string {
	address, err := ports.Spare(t.Context())
	kit.Must(t, err)
	return address
}
