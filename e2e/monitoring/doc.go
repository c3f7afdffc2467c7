// Package monitoring tests the metrics, alerts and dashboard against a real Prometheus, on simulated engines.
// Its tests need the e2e build tag; `make e2e-monitoring` runs them.
package monitoring
