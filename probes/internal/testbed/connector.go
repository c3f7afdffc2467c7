// Package testbed gets a probe its engines, whether attached, launched or simulated, and puts the production router in
// front of them.
package testbed

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"time"

	"github.com/warmgate/warmgate/internal/app"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/client"
	"github.com/warmgate/warmgate/probes/internal/evidence"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// Source starts a deployment's engines. If an engine fails to start, the error is a *launch.Failure.
type Source interface {
	Start(ctx context.Context, d plan.Deployment, logDir string) (*launch.Fleet, error)
}

// Connector makes clients for engines, with the user's key and TLS settings.
type Connector struct {
	Transport *http.Transport
	setup     probes.Setup
}

// NewConnector reads the certificates that setup names.
func NewConnector(setup probes.Setup) (*Connector, error) {
	tlsConfig, err := app.BackendTLS(setup.Config)
	if err != nil {
		return nil, probes.BadInput("%w", err)
	}
	const connectTimeout = 10 * time.Second
	// Without reuse, no connection can be stale, and none is left open.
	return &Connector{setup: setup, Transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSClientConfig: tlsConfig, TLSHandshakeTimeout: connectTimeout,
		DisableKeepAlives: true, DisableCompression: true,
	}}, nil
}

// Control returns a client for a worker's health, settings and metrics.
func (r *Connector) Control(b config.Backend) engine.Client {
	return engine.Client{Root: b.URL(), Key: r.setup.Config.BackendKey, Transport: r.Transport}
}

// Client returns a client for inference requests to workers.
func (r *Connector) Client() client.Client {
	return client.Client{Transport: r.Transport, Key: r.setup.Config.BackendKey, Timeout: cmp.Or(r.setup.RequestTimeout, probes.DefaultRequestTimeout)}
}

// Hide takes the engines' key out of text that an engine wrote.
func (r *Connector) Hide(text string) string { return evidence.Hide(text, r.setup.Config.BackendKey) }
