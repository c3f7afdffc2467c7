package launch

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

const (
	defaultTimeout    = 30 * time.Minute
	defaultGrace      = 30 * time.Second
	defaultMemoryWait = 30 * time.Second

	pollInterval = 100 * time.Millisecond
)

// Options configure a Launcher. Only Ledger is required.
type Options struct {
	Ledger *ledger.Ledger
	GPUs   gpu.Reader
	Launch plan.Launch
	Dir    string // where engines start

	Key        string // that engines are to demand
	HandoffKey string // that TensorRT-LLM's handoffs are to be signed with

	// Say reports progress. It is called from many goroutines.
	Say func(format string, args ...any)

	Grace      time.Duration // between SIGTERM and SIGKILL
	MemoryWait time.Duration // for GPU memory to return after a stop
}

// Launcher is safe for concurrent use.
type Launcher struct {
	Options
	starting chan struct{} // a token for each worker that is not ready yet
}

// New fills in the defaults.
func New(o Options) *Launcher {
	o.Launch.Timeout = cmp.Or(o.Launch.Timeout, defaultTimeout)
	o.Grace = cmp.Or(o.Grace, defaultGrace)
	o.MemoryWait = cmp.Or(o.MemoryWait, defaultMemoryWait)
	if o.Say == nil {
		o.Say = func(string, ...any) {}
	}
	return &Launcher{o, make(chan struct{}, max(o.Launch.Parallel, 1))}
}

// Start returns when all of d's workers are ready. They outlive ctx, until the fleet's Stop.
// The error is a [*Failure], or ctx's, or one of I/O; then nothing is left running.
func (l *Launcher) Start(ctx context.Context, d plan.Deployment, logDir string) (*Fleet, error) {
	// What can never start must not wait for GPUs first.
	if _, err := Preview(d); err != nil {
		return nil, err
	}
	claim, err := l.claim(ctx, d)
	if err != nil {
		return nil, err
	}
	r := &run{Launcher: l, deployment: d, claim: claim, before: l.read(claim.gpus())}
	if err = r.prepare(logDir); err == nil {
		err = r.startAll(ctx)
	}
	if err != nil {
		return nil, r.abort(ctx, err)
	}
	return r.fleet(), nil
}

// path resolves a plan's path as the engines do.
func (l *Launcher) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(l.Dir, name)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
