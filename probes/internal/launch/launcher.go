package launch

import (
	"cmp"
	"context"
	"os"
	"time"

	"golang.org/x/sync/semaphore"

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

	Key        string // the API key that engines should require
	HandoffKey string // signs TensorRT-LLM's handoffs

	// Say reports progress. It is called from many goroutines.
	Say func(format string, args ...any)

	Grace      time.Duration // between SIGTERM and SIGKILL
	MemoryWait time.Duration // for GPU memory to return after a stop
}

// Launcher starts deployments on this host. It is safe for concurrent use.
type Launcher struct {
	Options
	starting *semaphore.Weighted // held by each worker that is not ready yet
}

// New returns a Launcher, with defaults for the options that are unset.
func New(o Options) *Launcher {
	o.Launch.Timeout = cmp.Or(o.Launch.Timeout, defaultTimeout)
	o.Grace = cmp.Or(o.Grace, defaultGrace)
	o.MemoryWait = cmp.Or(o.MemoryWait, defaultMemoryWait)
	if o.Say == nil {
		o.Say = func(string, ...any) {}
	}
	return &Launcher{o, semaphore.NewWeighted(int64(max(o.Launch.Parallel, 1)))}
}

// Start returns when all of d's workers are ready. They outlive ctx, and run until the fleet's Stop. The error is a
// [*Failure], ctx's error or an I/O error, and then nothing is left running.
func (l *Launcher) Start(ctx context.Context, d plan.Deployment, logDir string) (*Fleet, error) {
	// A deployment that can never start fails now, instead of waiting for GPUs first.
	if _, err := Preview(d); err != nil {
		return nil, err
	}
	reservation, err := l.reserve(ctx, d)
	if err != nil {
		return nil, err
	}
	r := &run{Launcher: l, deployment: d, reservation: reservation, before: l.read(reservation.gpus())}
	if err = r.prepare(logDir); err == nil {
		err = r.startAll(ctx)
	}
	if err != nil {
		return nil, r.abort(ctx, err)
	}
	return r.fleet(), nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
