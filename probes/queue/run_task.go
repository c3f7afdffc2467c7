package queue

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/probes/internal/denylist"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/internal/plan"
	"github.com/warmgate/warmgate/probes/internal/session"
	"github.com/warmgate/warmgate/probes/result"
)

// runTask runs t and returns it as it should be stored. A task that names no framework tries each that is not blocked.
func (r *runner) runTask(ctx context.Context, t Task, o runConfig) (Task, error) {
	const interrupted = "the run was interrupted"
	answers, err := r.modelCache.Lookup(ctx, lookupName(t))
	if err != nil || ctx.Err() != nil {
		return requeued(t, interrupted), err
	}
	model := answers[lookupName(t)]
	if status := model.Denied(); status != 0 && !slices.ContainsFunc(o.plan.Engines, hasOwnAccess) {
		advice := session.Advise(&launch.Failure{Cause: launch.GatedModel, Detail: model.Err.Error()})
		t.State, t.Status, t.Reason, t.HTTPStatus, t.Folder = ledger.Done, advice.Status, advice.Reason, status, ""
		return t, nil
	}
	k := ruleInputs{catalog: r.catalog, host: o.host, models: answers, blocks: denylist.Set{}}
	var last verdict
	for _, e := range o.plan.Engines {
		// A result that a dead runner had finished is kept, even if its launch has since added a block.
		v, finished := finishedIn(filepath.Join(t.Folder, e.Name), t.Probe)
		if !finished {
			if k.blocks, err = r.blocksOf(e, o, t); err != nil {
				return t, err
			}
			named := t
			named.Framework = plan.Framework(e.Name)
			switch decision := k.decide(named); {
			case decision.blockStatus == blocked && t.Framework == "":
				continue
			case len(decision.reasons()) > 0:
				t.Folder = ""
				return decision.cancelled(t), nil
			}
			if err := r.probe(ctx, t, o, e); err != nil {
				return t, err
			}
			if v, finished = finishedIn(filepath.Join(t.Folder, e.Name), t.Probe); !finished {
				return requeued(t, interrupted), nil
			}
		}
		last = v
		if v.status != statusByReason[result.ReasonBlocked] {
			return v.ended(t), nil
		}
	}
	if t.Framework != "" {
		return last.ended(t), nil
	}
	return r.exhausted(t, o, k, last)
}

// exhausted decides what happens to a task that names no framework, when no engine here can launch it. Another host's
// engine might, unless the catalog lists no other.
func (r *runner) exhausted(t Task, o runConfig, k ruleInputs, last verdict) (_ Task, err error) {
	if k.blocks, err = denylist.Active(r.ledger.Tx, r.now()); err != nil {
		return t, err
	}
	others := slices.ContainsFunc(r.catalog.Frameworks(t.GPUType, t.TaskType), func(name string) bool {
		return !slices.ContainsFunc(o.plan.Engines, func(e plan.Engine) bool { return plan.Framework(e.Name) == name })
	})
	switch decision := k.decide(t); {
	case last.status != "" && (!others || decision.blockStatus == blocked):
		return last.ended(t), nil
	case len(decision.reasons()) > 0:
		t.Folder = ""
		return decision.cancelled(t), nil
	case others:
		return requeued(t, "every framework of this host is blocked for them, and the catalog has others"), nil
	}
	return requeued(t, "every framework of this host is blocked for them; with a --catalog that lists no other, they are cancelled"), nil
}

// hasOwnAccess reports whether an engine has its own hub settings, with which it may get a model that this process is
// refused.
func hasOwnAccess(e plan.Engine) bool {
	for name := range e.Env {
		if strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "HUGGING") {
			return true
		}
	}
	return false
}

func (r *runner) blocksOf(e plan.Engine, o runConfig, t Task) (denylist.Set, error) {
	if r.setup.IgnoreBlocks {
		return nil, nil
	}
	return denylist.Launcher{Ledger: r.ledger, GPUType: t.GPUType, Dir: o.plan.Dir, Say: r.progress.Say}.Current(e)
}

// probe runs the task's probe on one engine, as if from a plan with that one case.
func (r *runner) probe(ctx context.Context, t Task, o runConfig, e plan.Engine) error {
	single, setup := *o.plan, r.setup
	single.Engines = []plan.Engine{e}
	setup.Plan = cmp.Or(single.File, "the queue")
	setup.Planned = &single
	setup.Out = filepath.Join(t.Folder, e.Name)
	setup.TaskType = t.TaskType
	run, known := probesByName[t.Probe]
	if !known {
		return fmt.Errorf("this warmgate has no probe %q", t.Probe)
	}
	return run(ctx, setup)
}
