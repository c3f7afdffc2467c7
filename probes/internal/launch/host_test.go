package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// A host is a launcher in a folder of its own.
type host struct {
	*Launcher
	t    *testing.T
	said *kit.Buffer
}

func newHost(t *testing.T, o Options) host {
	t.Helper()
	said := new(kit.Buffer)
	o.Dir, o.Grace = t.TempDir(), 50*time.Millisecond
	o.Say = func(format string, args ...any) { fmt.Fprintf(said, format+"\n", args...) }
	if o.Launch.Parallel == 0 {
		o.Launch.Parallel = 8
	}
	var err error
	o.Ledger, err = ledger.Open(filepath.Join(o.Dir, "ledger.db"))
	kit.Must(t, err)
	t.Cleanup(func() { o.Ledger.Close() })
	return host{New(o), t, said}
}

func deployment(workers int, env map[string]string) plan.Deployment {
	return plan.Deployment{
		Profile:  plan.Profile{ID: "tiny", Model: "org/tiny"},
		Engine:   plan.Engine{Name: "vllm", Kind: "vllm", Program: fakeProgram("serve"), Additions: plan.Additions{Env: env}},
		Topology: plan.Topology{Converged: workers},
	}
}

type outcome struct {
	fleet *Fleet
	err   error
}

func (h host) begin(ctx context.Context, d plan.Deployment) <-chan outcome {
	done, logs := make(chan outcome, 1), h.t.TempDir()
	go func() {
		fleet, err := h.Start(ctx, d, logs)
		done <- outcome{fleet, err}
	}()
	return done
}

func (h host) await(done <-chan outcome) *Fleet {
	h.t.Helper()
	o := <-done
	kit.Must(h.t, o.err)
	h.t.Cleanup(func() { _, _ = o.fleet.Stop() })
	return o.fleet
}

func (h host) start(d plan.Deployment) *Fleet {
	h.t.Helper()
	return h.await(h.begin(h.t.Context(), d))
}

func (h host) stop(fleet *Fleet) []gpu.Device {
	h.t.Helper()
	after, err := fleet.Stop()
	kit.Must(h.t, err)
	return after
}

func (h host) fail(d plan.Deployment) *Failure {
	h.t.Helper()
	failure := failureOf(h.t, (<-h.begin(h.t.Context(), d)).err)
	h.checkClean()
	return failure
}

func failureOf(t *testing.T, err error) *Failure {
	t.Helper()
	failure, ok := errors.AsType[*Failure](err)
	if !ok {
		t.Fatalf("want a Failure, have %v", err)
	}
	return failure
}

func (h host) awaitTraces(n int) []trace {
	h.t.Helper()
	kit.Eventually(h.t, "the engines run", func() bool { return len(traces(h.t, h.Dir)) >= n })
	return traces(h.t, h.Dir)
}

func (h host) path(name string) string { return filepath.Join(h.Dir, name) }

func (h host) touch(name string) { kit.Must(h.t, os.WriteFile(h.path(name), nil, 0o600)) }

func (h host) holdings() []ledger.Holding {
	held, err := h.Ledger.Holdings(holdingKind)
	kit.Must(h.t, err)
	return held
}

func (h host) checkClean() {
	h.t.Helper()
	kit.Equal(h.t, "holdings", len(h.holdings()), 0)
	for _, engine := range traces(h.t, h.Dir) {
		kit.Equal(h.t, "an engine or its child runs", runs(engine.Self) || runs(engine.Child), false)
	}
}

func runs(p Process) bool {
	alive, _ := p.Alive()
	return alive
}

func (tr trace) variable(name string) string {
	return regexpGroup(`(?m)^`+name+`=(.*)$`, strings.Join(tr.Env, "\n"))
}

func regexpGroup(pattern, text string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return "(absent)"
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	kit.Must(t, err)
	return string(content)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.2000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q in:\n%.2000s", part, text)
		}
	}
}

type fakeGPUs struct {
	mu      sync.Mutex
	devices []gpu.Device
	reads   int
}

func newGPUs(n int) *fakeGPUs {
	g := new(fakeGPUs)
	for i := range n {
		g.devices = append(g.devices, gpu.Device{Index: i, UUID: fmt.Sprintf("GPU-%c%[1]c", 'a'+i), FreeBytes: new(uint64(100))})
	}
	return g
}

func (g *fakeGPUs) Devices() ([]gpu.Device, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reads++
	if len(g.devices) == 0 {
		return nil, errors.New("no driver")
	}
	return slices.Clone(g.devices), nil
}

// setFree returns how often the GPUs have been read.
func (g *fakeGPUs) setFree(bytes uint64) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.devices[0].FreeBytes = &bytes
	return g.reads
}
