package ready

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes"
)

func loading(t *testing.T, cfg sim.Config) *sim.Engine {
	engine := kit.Sim(t, cfg)
	engine.SetFaults(sim.Faults{HealthStatus: http.StatusServiceUnavailable})
	return engine
}

// heard reports whether the probe has said a line.
func heard(setup *probes.Setup, line string) func() bool {
	progress := &kit.Buffer{}
	setup.Progress = progress
	return func() bool { return strings.Contains(progress.String(), line) }
}

func TestALateReplicaHasItsOwnSeconds(t *testing.T) {
	late := kit.Sim(t, sim.Config{})
	late.SetFaults(sim.Faults{StallHealth: true})
	setup := attached(t, late.URL(), simURL(t, sim.Config{}))
	const held = 200 * time.Millisecond
	var released time.Duration
	began, otherIsReady := time.Now(), heard(&setup, "b is ready")
	meanwhile(t, func() bool { return otherIsReady() && late.Stats().Stalled > 0 }, func() {
		time.Sleep(held)
		released = time.Since(began)
		late.SetFaults(sim.Faults{})
	})
	r := probe(t, setup, Options{}, passed)
	a, b := r.Replicas[0], r.Replicas[1]
	if *b.ReadySeconds <= 0 || *b.ReadySeconds > (released-held).Seconds() || *a.ReadySeconds < held.Seconds() || *a.ReadySeconds > time.Since(began).Seconds() {
		t.Errorf("a was ready after %v s and b after %v s; a was released after %s", *a.ReadySeconds, *b.ReadySeconds, released)
	}
	kit.Equal(t, "a", fmt.Sprintln(a.URL, a.Engine, a.Model, a.Config["version"], len(a.Generation)), fmt.Sprintln(late.URL(), "vllm", sim.DefaultModel, sim.Version, 2))
	kit.Equal(t, "simulated, though attached", r.Simulated, true)
	_, err := os.Stat(setup.Ledger)
	kit.Equal(t, "it needs no ledger", errors.Is(err, os.ErrNotExist), true)
}

func TestAReplicaThatNeverComesIsNamed(t *testing.T) {
	setup := attached(t, loading(t, sim.Config{}).URL())
	setup.Wait = time.Second
	r := probe(t, setup, Options{}, "FAIL_NOT_READY")
	mentions(t, r.Gates[0].Detail, "0 of 1 replicas are ready within 1s; a: GET /health")
	kit.Equal(t, "it has an error and no seconds", r.Replicas[0].Error != "" && r.Replicas[0].ReadySeconds == nil, true)
}

func TestAWrongKeyIsNotWaitedOut(t *testing.T) {
	r := probe(t, attached(t, simURL(t, sim.Config{}), simURL(t, sim.Config{APIKey: "key"})), Options{}, "FAIL_NOT_READY")
	mentions(t, r.Gates[0].Detail, "1 of 2 replicas are ready; b:", "WARMGATE_BACKEND_KEY")
	kit.Equal(t, "answers of the other", len(r.Replicas[0].Generation), 2)
}

func TestReplicasIsContentWithThatMany(t *testing.T) {
	t.Parallel()
	r := probe(t, attached(t, simURL(t, sim.Config{}), loading(t, sim.Config{}).URL()), Options{Replicas: 1}, passed)
	mentions(t, r.Gates[0].Detail, "1 of 2")
}

func TestReplicasStillChecksOneThatIsJustBehind(t *testing.T) {
	behind := kit.Sim(t, sim.Config{BlockSize: 32})
	behind.SetFaults(sim.Faults{StallHealth: true})
	setup := attached(t, simURL(t, sim.Config{}), behind.URL())
	meanwhile(t, heard(&setup, "a is ready"), func() { behind.SetFaults(sim.Faults{}) })
	probe(t, setup, Options{Replicas: 1}, "FAIL_SETTINGS_DIFFER")
}

func TestReplicasWaitsForBothRoles(t *testing.T) {
	t.Parallel()
	decoder := loading(t, sim.Config{Role: "decode"})
	setup := withRoles(attached(t, simURL(t, sim.Config{Role: "prefill"}), decoder.URL()), config.Prefill, config.Decode)
	setup.Wait = grace + time.Second
	r := probe(t, setup, Options{Replicas: 1}, "FAIL_NOT_READY")
	mentions(t, r.Gates[0].Detail, "within "+setup.Wait.String())
}

func TestReplicasLaunchesThatMany(t *testing.T) {
	kit.Equal(t, "replicas", len(probe(t, planned(t, "", ""), Options{Replicas: 2}, passed).Replicas), 2)
}

func TestModelPicksTheEnginesThatServeIt(t *testing.T) {
	setup := attached(t, simURL(t, sim.Config{Models: []string{"x"}}), simURL(t, sim.Config{Models: []string{"y", "alias"}}))
	kit.Equal(t, "what differs without it", probe(t, setup, Options{}, "FAIL_SETTINGS_DIFFER").Differences[0].Setting, "model")
	setup.Model = "alias"
	r := probe(t, setup, Options{}, passed)
	kit.Equal(t, "replicas", fmt.Sprint(len(r.Replicas), r.Replicas[0].Name, r.Replicas[0].Model), "1balias")
	mentions(t, probe(t, setup, Options{Replicas: 2}, "FAIL_NOT_READY").Gates[0].Detail, "1 of 2")
	setup.Model = "z"
	mentions(t, probe(t, setup, Options{}, "FAIL_NOT_READY").Gates[0].Detail, `it serves "x", not "z"`)
}

func TestAnInterruptIsNoFailure(t *testing.T) {
	for _, faults := range []sim.Faults{{StallHealth: true}, {Stall: true}} {
		engine := kit.Sim(t, sim.Config{})
		engine.SetFaults(faults)
		ctx, interrupt := context.WithCancel(t.Context())
		meanwhile(t, func() bool { return engine.Stats().Stalled > 0 }, interrupt)
		r := probeUntil(ctx, t, attached(t, engine.URL()), Options{}, "BLOCKED_NOT_RUN")
		kit.Equal(t, "verdicts on its answers", len(r.Replicas[0].Generation), 0)
	}
}
