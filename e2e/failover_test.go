//go:build e2e && linux

package e2e

import "testing"

// checkKilledReplica kills a replica in mid-stream, behind a router that resumes nothing, then starts it again.
func (f *fleet) checkKilledReplica(t *testing.T) {
	f = &fleet{engines: f.engines, sdk: f.sdk, router: startRouter(t, f.engines, "--routing", "rr", "--resumes", "0")}
	f.sdk.begin(t, f.router.alice, chat.method, chat.request(true, longAnswer))
	f.sdk.nextEvent(t)
	victim := f.awaitRunning(t)
	victim.kill()
	if cut := f.sdk.finish(t); cut.err == "" {
		t.Error("the stream that was cut ended as if complete")
	}

	// No waiting for the ejection: these race the health checks.
	for _, a := range apis {
		for _, form := range forms {
			if r := f.ask(t, a, form.stream); f.served(t, r) == victim || a.textOf(r) == "" {
				t.Errorf("%s %s: text %q from %s, with %s dead", a.name, form.name, a.textOf(r), r.replica, victim.name)
			}
		}
	}
	f.router.awaitState(t, victim, "ejected")
	if status := f.router.status(t, victim); status.Get("reason").String() == "" {
		t.Errorf("ejected with no reason: %s", status.Raw)
	}

	victim.restart(t)
	f.router.awaitState(t, victim, "ready")
	f.checkEveryReplicaServes(t)
}
