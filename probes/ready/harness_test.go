package ready

import (
	"context"
	"encoding/json/v2"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/result"
)

const passed = "PASS_READY_AND_GENERATING"

// With "engine ADDRESS" for arguments, the test binary is an engine that a plan can launch.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "engine" {
		if _, err := sim.Start(os.Args[2], sim.Config{Models: []string{"m"}, Instant: true, Blocks: 64}); err != nil {
			panic(err)
		}
		time.Sleep(2 * time.Minute) // so that a failed test leaves nothing for long
		return
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	kit.Main(m)
}

type fakeGPUs []gpu.Device

func (g fakeGPUs) Devices() ([]gpu.Device, error) { return g, nil }

// attached names its engines a, b and so on.
func attached(t *testing.T, urls ...string) probes.Setup {
	dir := t.TempDir()
	return probes.Setup{
		Out: filepath.Join(dir, "out"), Ledger: filepath.Join(dir, "ledger.db"), Progress: io.Discard, Config: kit.Config(t, urls...), GPUs: fakeGPUs{},
	}
}

// planned launches one engine, with a context of 1,024 tokens and pages of 16.
func planned(t *testing.T, profile, engine string) probes.Setup {
	self, err := os.Executable()
	kit.Must(t, err)
	command, err := json.Marshal([]string{self, "engine", "{host}:{port}"})
	kit.Must(t, err)
	setup := attached(t)
	setup.Plan = filepath.Join(t.TempDir(), "plan.yaml")
	text := "gpus: none\ntopologies: [1]\nprofiles: [{model: org/m, " + profile + "}]\nengines: [{kind: vllm, command: " + string(command) + ", " + engine + "}]\n"
	kit.Must(t, os.WriteFile(setup.Plan, []byte(text), 0o600))
	return setup
}

func simURL(t *testing.T, cfg sim.Config) string { return kit.Sim(t, cfg).URL() }

func probe(t *testing.T, setup probes.Setup, options Options, status string) *result.Readiness {
	t.Helper()
	return probeUntil(t.Context(), t, setup, options, status)
}

// probeUntil returns the result as it was saved.
func probeUntil(ctx context.Context, t *testing.T, setup probes.Setup, options Options, status string) *result.Readiness {
	t.Helper()
	returned, err := Run(ctx, setup, options)
	kit.Must(t, err)
	saved, err := result.Read(filepath.Join(setup.Out, "readiness.json"))
	kit.Must(t, err)
	r := saved.(*result.Readiness)
	if r.Status != status || returned.Status != status || r.Passed != (status == passed) {
		t.Fatalf("status %s, passed %v; want %s\n%+v", r.Status, r.Passed, status, r.Gates)
	}
	return r
}

func mentions(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %q", want, text)
		}
	}
}

// meanwhile acts once a condition holds, while the test goes on.
func meanwhile(t *testing.T, holds func() bool, act func()) {
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for poll := time.Tick(2 * time.Millisecond); !holds() && t.Context().Err() == nil; {
			<-poll
		}
		act()
	}()
}
