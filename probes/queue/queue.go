// Package queue holds trials of models until a host can run them, and cancels those that are known to fail.
package queue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/denylist"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/internal/models"
	"github.com/warmgate/warmgate/probes/internal/plan"
	"github.com/warmgate/warmgate/probes/internal/progress"
	"github.com/warmgate/warmgate/probes/internal/session"
)

type (
	// Task is a model to try on a type of GPU.
	Task = ledger.Task
	// Block is an architecture that a framework is known not to launch.
	Block = ledger.Block
)

// Queue is the tasks and blocks of one ledger, which other processes may be using too.
type Queue struct {
	setup      probes.Setup
	ledger     *ledger.Ledger
	modelCache *models.Cache
	progress   *progress.Printer
	now        func() time.Time
}

// Open opens setup's ledger.
func Open(setup probes.Setup) (*Queue, error) {
	l, err := session.OpenLedger(setup.Ledger)
	if err != nil {
		return nil, err
	}
	if setup.GPUs == nil {
		setup.GPUs = gpu.Local()
	}
	return &Queue{setup: setup, ledger: l, modelCache: models.NewCache(l), progress: progress.New(setup.Progress), now: time.Now}, nil
}

// Close releases the ledger.
func (q *Queue) Close() error { return q.ledger.Close() }

// Tasks lists an account's tasks in the given states, oldest first. An empty account or list of states means all.
func (q *Queue) Tasks(account string, states ...string) ([]Task, error) {
	var wanted []ledger.State
	for _, state := range states {
		if !slices.Contains([]ledger.State{ledger.Waiting, ledger.Running, ledger.Done, ledger.Cancelled, ledger.Deferred}, ledger.State(state)) {
			return nil, probes.BadInput("--state: %q is not waiting, running, done, cancelled or deferred", state)
		}
		wanted = append(wanted, ledger.State(state))
	}
	if err := q.ledger.Transact(reclaim); err != nil {
		return nil, err
	}
	tasks, err := q.ledger.Tasks(wanted...)
	return slices.DeleteFunc(tasks, func(t Task) bool { return account != "" && t.Account != account }), err
}

// Blocks lists the active blocks, oldest first.
func (q *Queue) Blocks() ([]Block, error) {
	set, err := denylist.Active(q.ledger.Tx, q.now())
	return slices.SortedFunc(maps.Values(set), func(a, b Block) int { return cmp.Compare(a.ID, b.ID) }), err
}

// RemoveBlocks removes all the given blocks or, if one does not exist, none.
func (q *Queue) RemoveBlocks(ids ...int64) error {
	return q.ledger.Transact(func(tx ledger.Tx) error {
		for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
			if removed, err := tx.RemoveBlock(id); err != nil {
				return err
			} else if !removed {
				return probes.BadInput("there is no block %d", id)
			}
		}
		return nil
	})
}

// Defer puts tasks off until they are retried. It leaves any HTTP status from the hub as it is.
func (q *Queue) Defer(reason string, ids ...int64) error {
	return q.edit(ids, func(_ ledger.Tx, t *Task) error {
		advice := session.Deferral(reason)
		t.State, t.Status, t.Reason = ledger.Deferred, advice.Status, advice.Reason
		return nil
	})
}

// edit changes all the given tasks, or none. It refuses a running task, which only its runner may change.
func (q *Queue) edit(ids []int64, change func(ledger.Tx, *Task) error) error {
	return q.ledger.Transact(func(tx ledger.Tx) error {
		if err := reclaim(tx); err != nil {
			return err
		}
		for _, id := range ids {
			t, err := tx.Task(id)
			switch {
			case err != nil:
				return err
			case t == nil:
				return probes.BadInput("there is no task %d", id)
			case t.State == ledger.Running:
				return probes.BadInput("task %d is running", id)
			}
			if err := change(tx, t); err != nil {
				return fmt.Errorf("task %d: %w", id, err)
			}
			if err := tx.Update(*t); err != nil {
				return err
			}
		}
		return nil
	})
}

// lookupName is what a task's model is looked up by. A folder's path was made absolute when it was added.
func lookupName(t Task) string { return models.Name(t.Model, t.Revision, "") }

func loadCatalog(path string) (plan.Catalog, error) {
	if path == "" {
		return nil, nil
	}
	catalog, err := plan.LoadCatalog(path)
	if err != nil {
		return nil, probes.BadInput("%w", err)
	}
	return catalog, nil
}
