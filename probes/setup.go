// Package probes holds the settings that all probes share. Each probe is a package below this one, with one function
// that takes a Setup and its own options, saves its result in the output folder, and returns it.
package probes

import (
	"fmt"
	"io"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// Setup says where a probe finds engines and leaves its results.
type Setup struct {
	Version  string // of this program
	Out      string
	Ledger   string // empty for the user's own
	Progress io.Writer

	// Engines come from Plan, from Sim, or else are Config.Backends.
	Plan string
	// Planned is used instead of reading Plan, if it is set. The queue sets it.
	Planned *plan.Plan
	Sim     bool
	Config  config.Config // the backends, and the keys, TLS settings and tokenizers for any engine

	// These apply to attached engines.
	Model      string // where they serve several
	TakeEvents bool   // TensorRT-LLM's events may be read, which deletes them
	Wait       time.Duration

	// These apply to launched engines.
	IgnoreBlocks bool
	TaskType     string // empty for text generation

	RequestTimeout time.Duration
	Jobs           int  // cases at once; 0 for one, or for all if they are simulated
	Fresh          bool // an interrupted run is not resumed
	RetryFailed    bool // only cases that have not passed are run
	// DryRun is where to print the cases, instead of running them.
	DryRun io.Writer

	GPUs gpu.Reader // nil for this host's
}

// NewSetup returns a Setup with the router's default settings, which saves results in out and prints no progress.
// Each backend is a converged engine, written as for --backend. Other modules start from it, since they cannot
// import the package that has those defaults.
func NewSetup(out string, backends ...string) (Setup, error) {
	setup := Setup{Out: out, Progress: io.Discard, Config: config.Default()}
	for _, spec := range backends {
		backend, err := config.ParseBackend(spec)
		if err != nil {
			return Setup{}, BadInput("%w", err)
		}
		setup.Config.Backends = append(setup.Config.Backends, backend)
	}
	return setup, nil
}

// DefaultRequestTimeout lets a reasoning model think.
const DefaultRequestTimeout = 5 * time.Minute

// LoadRequestTimeout is the default under load, where a router may hold a request for 5 minutes before an agent's longest
// answer begins.
const LoadRequestTimeout = 20 * time.Minute

// InputError is a mistake in the user's input, found before anything was started.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

// BadInput is fmt.Errorf for an InputError.
func BadInput(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }
