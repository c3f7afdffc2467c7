package queue

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/internal/plan"
	"github.com/warmgate/warmgate/probes/internal/session"
	"github.com/warmgate/warmgate/probes/internal/testbed"
)

const (
	// page is how many waiting tasks are read at once.
	page = 256
	// A task whose runner dies on this try or a later one may be what kills it, as by using up the host's memory.
	suspectClaims = 3
)

// RunOptions are optional. The setup's plan, if it has one, gives this host's engines and GPUs.
type RunOptions struct {
	GPUType string // in place of the plan's, or NVML's name
	Catalog string // a path
	Limit   int    // the most tasks to take; 0 for all
}

type runner struct {
	*Queue
	options           RunOptions
	connector         *testbed.Connector
	catalog           plan.Catalog
	hostPlan, builtIn *plan.Plan
	plans             map[string]loadedPlan
	hosts             map[string]launch.Host // by plan
	skipped           map[int64]string       // and why
}

// Run runs the tasks that this host can serve, oldest first, until none is left, and returns those that ended. After
// Ctrl-C, the current task goes back to the queue. So does one whose probe cannot go on, and the rest still run.
func (q *Queue) Run(ctx context.Context, options RunOptions) (ended []Task, err error) {
	r := &runner{Queue: q, options: options, builtIn: builtIn(), plans: map[string]loadedPlan{}, hosts: map[string]launch.Host{}, skipped: map[int64]string{}}
	if r.catalog, err = loadCatalog(options.Catalog); err != nil {
		return nil, err
	}
	if q.setup.Plan != "" {
		if r.hostPlan, err = plan.LoadHost(q.setup.Plan); err != nil {
			return nil, probes.BadInput("%w", err)
		}
	}
	if r.connector, err = testbed.NewConnector(q.setup); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(q.setup.Out, 0o755); err != nil {
		return nil, probes.BadInput("--out: %w", err)
	}
	if err := session.Recover(q.ledger, r.connector, q.progress.Say); err != nil {
		return nil, err
	}
	defer r.reportSkipped()
	failed := 0
	for ctx.Err() == nil && (options.Limit == 0 || len(ended) < options.Limit) {
		t, o, err := r.next(false)
		if t == nil && err == nil {
			t, o, err = r.next(true)
		}
		if err != nil {
			return ended, err
		} else if t == nil {
			break
		}
		q.progress.Say("task %d: %s %s", t.ID, t.Probe, t.Model)
		done, err := r.runTask(ctx, *t, o)
		if err != nil {
			done = requeued(*t, "its last runner failed: "+err.Error())
			failed++
		} else if done.State != ledger.Waiting {
			done.Ended = q.now()
		}
		if err := q.finishTask(done); err != nil {
			return ended, err
		}
		if done.State == ledger.Waiting {
			r.skipped[t.ID] = done.Reason
			continue
		}
		q.progress.Say("task %d: %s", t.ID, done.Status)
		ended = append(ended, done)
	}
	if failed > 0 {
		return ended, fmt.Errorf("%d of the tasks could not be run, and still wait", failed)
	}
	return ended, nil
}

// next claims the oldest task that this host can serve, or returns nil.
func (r *runner) next(evenSuspects bool) (*Task, runConfig, error) {
	if err := r.ledger.Transact(reclaim); err != nil {
		return nil, runConfig{}, err
	}
	for after := int64(0); ; {
		waiting, err := r.ledger.WaitingAfter(after, page)
		if len(waiting) == 0 {
			return nil, runConfig{}, err
		}
		for _, t := range waiting {
			after = t.ID
			if r.skipped[t.ID] != "" || !evenSuspects && t.Reason == runnerDied && t.Claims >= suspectClaims {
				continue
			}
			o, whyNot := r.configFor(t)
			if whyNot != "" {
				r.skipped[t.ID] = whyNot
			} else if claimed, err := r.claim(t.ID); err != nil {
				return nil, o, err
			} else if claimed != nil {
				return claimed, o, nil
			}
		}
	}
}

// reportSkipped says why tasks were left waiting, so that a runner that did nothing does not look as if the queue were
// empty.
func (r *runner) reportSkipped() {
	counts := map[string]int{}
	for _, why := range r.skipped {
		counts[why]++
	}
	for _, why := range slices.Sorted(maps.Keys(counts)) {
		r.progress.Say("left waiting (%d): %s", counts[why], why)
	}
}
