//go:build e2e && linux

package e2e

import "testing"

// A fleet is engines, a router in front of them and a client. Engines are slow
// to start, so subtests share one and run in turn.
type fleet struct {
	engines []*engine
	router  *router
	sdk     *sdk
}

// startFleet routes in turn, so that as many requests as engines reach them all.
func startFleet(t *testing.T, specs ...engineSpec) *fleet {
	t.Helper()
	buildWarmgate(t) // a compile error should not wait for the engines
	f := &fleet{sdk: startSDK(t), engines: startEngines(t, specs...)}
	f.router = startRouter(t, f.engines, "--routing", "rr")
	return f
}

// ask sends a request through the router, and requires that it succeeds.
func (f *fleet) ask(t *testing.T, a api, stream bool, changes ...params) reply {
	t.Helper()
	return f.sdk.call(t, f.router.alice, a.method, a.request(stream, changes...)).ok(t)
}

// served is the engine that the router says gave r.
func (f *fleet) served(t *testing.T, r reply) *engine {
	t.Helper()
	for _, e := range f.engines {
		if e.name == r.replica {
			return e
		}
	}
	t.Fatalf("X-Warmgate-Replica is %q, which names no replica", r.replica)
	return nil
}
