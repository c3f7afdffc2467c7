package queue

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/warmgate/warmgate/internal/result"
	"github.com/warmgate/warmgate/probes/internal/blocks"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/internal/plan"
	"github.com/warmgate/warmgate/probes/internal/session"
)

// serve returns t as it should be stored. One whose framework is open goes on to the next that is not blocked.
func (r *runner) serve(ctx context.Context, t Task, o offer) (Task, error) {
	const interrupted = "the run was interrupted"
	answers, err := r.library.Look(ctx, lookupName(t))
	if err != nil || ctx.Err() != nil {
		return released(t, interrupted), err
	}
	model := answers[lookupName(t)]
	if status := model.Denied(); status != 0 {
		advice := session.Advise(&launch.Failure{Cause: launch.GatedModel, Detail: model.Err.Error()})
		t.State, t.Status, t.Reason, t.HTTPStatus, t.Folder = ledger.Done, advice.Status, advice.Reason, status, ""
		return t, nil
	}
	k := knowledge{catalog: r.catalog, host: o.host, models: answers, blocks: blocks.Set{}}
	var last verdict
	var lastBlock Block
	for _, e := range o.plan.Engines {
		// What a dead runner had finished is not done again, though a block may since have been learned from it.
		v, finished := finishedIn(filepath.Join(t.Folder, e.Name), t.Probe)
		if !finished {
			if k.blocks, err = r.blocksOf(e, o, t); err != nil {
				return t, err
			}
			named := t
			named.Framework = e.Name
			switch ruling := k.rule(named); {
			case ruling.standing == blocked && t.Framework == "":
				lastBlock = ruling.block
				continue
			case len(ruling.reasons()) > 0:
				t.Folder = ""
				return ruling.cancelled(t), nil
			}
			if err := r.probe(ctx, t, o, e); err != nil {
				return t, fmt.Errorf("task %d: %w", t.ID, err)
			}
			if v, finished = finishedIn(filepath.Join(t.Folder, e.Name), t.Probe); !finished {
				return released(t, interrupted), nil
			}
		}
		if last = v; v.status != statusByReason[result.ReasonBlocked] {
			return v.ended(t), nil
		}
	}
	if allowed := r.catalog.Frameworks(t.GPUType, t.TaskType); t.Framework == "" && slices.ContainsFunc(allowed, func(name string) bool {
		return !slices.ContainsFunc(o.plan.Engines, func(e plan.Engine) bool { return e.Name == name })
	}) {
		return released(t, "every framework of this host is blocked for them, and the catalog has others"), nil
	}
	if last.status != "" {
		return last.ended(t), nil
	}
	t.Folder = ""
	return ruling{standing: blocked, details: []string{blocks.Explain(lastBlock)}}.cancelled(t), nil
}

func (r *runner) blocksOf(e plan.Engine, o offer, t Task) (blocks.Set, error) {
	if r.setup.IgnoreBlocks {
		return nil, nil
	}
	return blocks.Gate{Ledger: r.ledger, GPUType: t.GPUType, Dir: o.plan.Dir, Say: r.progress.Say}.Current(e)
}

// probe runs the task's own on one engine, as it would be run from a plan of that one case.
func (r *runner) probe(ctx context.Context, t Task, o offer, e plan.Engine) error {
	single, setup := *o.plan, r.setup
	single.Engines = []plan.Engine{e}
	setup.Plan, setup.Planned = cmp.Or(single.File, "the queue"), &single
	setup.Out, setup.TaskType = filepath.Join(t.Folder, e.Name), t.TaskType
	run, known := probesByName[t.Probe]
	if !known {
		return fmt.Errorf("this warmgate has no probe %q", t.Probe)
	}
	return run(ctx, setup)
}
