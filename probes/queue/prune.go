package queue

import (
	"context"
	"errors"
	"time"

	"github.com/warmgate/warmgate/probes/internal/denylist"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/internal/plan"
	"github.com/warmgate/warmgate/probes/result"
)

// PruneOptions are optional.
type PruneOptions struct {
	Catalog string // a path
	DryRun  bool

	scanned func() // for tests: between the scan and the cancelling
}

// Prune cancels the waiting tasks that are certain to fail. Look-ups may take minutes, so the ledger is free
// meanwhile, and each task and rule is checked again in the transaction that cancels.
func (q *Queue) Prune(ctx context.Context, options PruneOptions) (*result.Cleanup, error) {
	k := ruleInputs{host: launch.HostOf(plan.Launch{}, q.setup.GPUs)}
	var (
		tasks    []Task
		accounts []ledger.Account
		err      error
	)
	if k.catalog, err = loadCatalog(options.Catalog); err != nil {
		return nil, err
	}
	err = q.ledger.Transact(func(tx ledger.Tx) error {
		var errs [4]error
		if !options.DryRun {
			errs[0] = reclaim(tx)
		}
		tasks, errs[1] = tx.Tasks(ledger.Waiting, ledger.Running)
		accounts, errs[2] = tx.Accounts()
		k.blocks, errs[3] = denylist.Active(tx, q.now())
		return errors.Join(errs[:]...)
	})
	if err != nil {
		return nil, err
	}
	names := make([]string, len(tasks))
	for i, t := range tasks {
		names[i] = lookupName(t)
		if abandoned(t) {
			tasks[i].State = ledger.Waiting // A real run has requeued it above.
		}
	}
	q.progress.Say("looking up the models of %d tasks", len(tasks))
	q.modelCache.ReadOnly = options.DryRun
	if k.models, err = q.modelCache.Lookup(ctx, names...); err != nil || ctx.Err() != nil {
		return nil, errors.Join(err, ctx.Err())
	}

	a := newCleanupReport(k, accounts)
	a.Warmgate = q.setup.Version
	a.Written = q.now().UTC().Truncate(time.Second)
	a.DryRun = options.DryRun
	var candidates []result.PrunedTask
	for _, t := range tasks {
		if pruned, cancel := a.count(t, k.decide(t)); cancel {
			candidates = append(candidates, pruned)
		}
	}
	a.CandidateCount = len(candidates)
	if options.scanned != nil {
		options.scanned()
	}
	if options.DryRun {
		return a.Cleanup, nil
	}
	if err := q.ledger.Transact(func(tx ledger.Tx) error { return q.cancel(tx, k, candidates, a) }); err != nil {
		return nil, err
	}
	return a.Cleanup, nil
}

func (q *Queue) cancel(tx ledger.Tx, k ruleInputs, candidates []result.PrunedTask, a cleanupReport) (err error) {
	if k.blocks, err = denylist.Active(tx, q.now()); err != nil {
		return err
	}
	for _, candidate := range candidates {
		t, err := tx.Task(candidate.TaskID)
		if err != nil {
			return err
		}
		switch r := k.decide(*t); {
		case t.State != ledger.Waiting:
			a.NoLongerActiveCount++
		case len(r.reasons()) == 0:
			a.NoLongerAppliesTasks = append(a.NoLongerAppliesTasks, candidate)
		default:
			a.CancelledTasks = append(a.CancelledTasks, a.describe(*t, r))
			t.Ended = q.now()
			if err := tx.Update(r.cancelled(*t)); err != nil {
				return err
			}
		}
	}
	a.CancelledCount = len(a.CancelledTasks)
	a.CancelledRecorded = len(a.CancelledTasks)
	a.NoLongerAppliesCount = len(a.NoLongerAppliesTasks)
	return nil
}
