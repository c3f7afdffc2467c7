package queue

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/denylist"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/internal/models"
	"github.com/warmgate/warmgate/probes/internal/plan"
	"github.com/warmgate/warmgate/probes/internal/session"
)

// AddOptions say which tasks to add: a plan's cases, or one for each model of a list.
type AddOptions struct {
	Plan, List string
	// Defaults fill in what a list's row or a plan leaves out, by the names of a list's columns.
	Defaults map[string]string
	Rules    Rules
}

// Added lists the tasks that were added, those already in the queue, and those that were refused.
type Added struct {
	Added   []Task    `json:"added"`
	Known   []Task    `json:"already_there"`
	Refused []Refusal `json:"refused"`
}

// Add adds nothing if any of the input is bad. Otherwise it adds, in order, all that their accounts have room for.
func (q *Queue) Add(ctx context.Context, options AddOptions) (added Added, err error) {
	tasks, err := q.read(options)
	if err != nil {
		return added, probes.BadInput("%w", err)
	}
	ages, err := q.agesThatMatter(ctx, tasks, options.Rules)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return added, err
	}
	return ledger.Read(q.ledger, func(tx ledger.Tx) (Added, error) { return q.insert(tx, tasks, options.Rules, ages) })
}

func (q *Queue) insert(tx ledger.Tx, tasks []Task, rules Rules, ages map[string]models.Info) (added Added, err error) {
	accounts, err := rules.apply(tx, tasks)
	if err != nil {
		return added, err
	}
	for _, t := range tasks {
		if duplicate, err := tx.Duplicate(t); err != nil {
			return added, err
		} else if duplicate != nil {
			added.Known = append(added.Known, *duplicate)
			continue
		}
		t.Added = q.now().UTC()
		if t.State == ledger.Waiting {
			if refusal := admit(accounts[t.Account], t, ages[lookupName(t)], t.Added); refusal != nil {
				added.Refused = append(added.Refused, *refusal)
				continue
			}
		}
		if err := tx.Add(&t); err != nil {
			return added, err
		}
		added.Added = append(added.Added, t)
	}
	return added, nil
}

var errRollback = errors.New("rolled back on purpose")

// agesThatMatter looks up only the models that would be refused unless they are recent. It finds them by inserting the
// tasks in a transaction that it rolls back.
func (q *Queue) agesThatMatter(ctx context.Context, tasks []Task, rules Rules) (map[string]models.Info, error) {
	var names []string
	err := q.ledger.Transact(func(tx ledger.Tx) error {
		added, err := q.insert(tx, tasks, rules, nil)
		for _, refusal := range added.Refused {
			if refusal.Rule != "account_limit" {
				names = append(names, lookupName(refusal.Task))
			}
		}
		return cmp.Or(err, errRollback)
	})
	if !errors.Is(err, errRollback) {
		return nil, err
	}
	return q.modelCache.Lookup(ctx, names...)
}

// Retry returns tasks that have ended, or were deferred, to the queue.
func (q *Queue) Retry(ctx context.Context, ids ...int64) error {
	var names []string
	for _, id := range ids {
		if t, err := q.ledger.Task(id); err != nil {
			return err
		} else if t != nil {
			names = append(names, lookupName(*t))
		}
	}
	ages, err := q.modelCache.Lookup(ctx, names...)
	if err != nil {
		return err
	}
	var all map[string]*ledger.Account
	return q.edit(ids, func(tx ledger.Tx, t *Task) (err error) {
		if all == nil {
			all, err = readAccounts(tx)
		}
		if err != nil || t.State == ledger.Waiting {
			return err
		}
		if refusal := admit(all[t.Account], *t, ages[lookupName(*t)], q.now()); refusal != nil {
			return errors.New(refusal.Reason)
		}
		*t = Task{ID: t.ID, State: ledger.Waiting, Claims: t.Claims}
		return nil
	})
}

func (q *Queue) read(options AddOptions) ([]Task, error) {
	base := Task{Account: "default", TaskType: denylist.DefaultTaskType, Probe: "qualify", TensorParallel: 1, State: ledger.Waiting}
	for name, value := range options.Defaults {
		if err := setColumn(&base, name, value, "."); err != nil {
			return nil, errors.New("--" + err.Error())
		}
	}
	if options.Plan == "" {
		base.GPUType = cmp.Or(base.GPUType, launch.HostOf(plan.Launch{}, q.setup.GPUs).GPUType)
		return readList(options.List, base, q.progress.Say)
	}
	for _, column := range []string{"framework", "topology", "tensor-parallel"} {
		if options.Defaults[column] != "" {
			return nil, errors.New("--" + column + " is for lists: a plan's tasks take theirs from the plan")
		}
	}
	p, err := plan.Load(options.Plan)
	if err != nil {
		return nil, err
	}
	base.GPUType = cmp.Or(base.GPUType, launch.HostOf(p.Launch, q.setup.GPUs).GPUType)
	base.Plan = filepath.Join(p.Dir, filepath.Base(p.File))
	var tasks []Task
	for _, d := range p.Deployments() {
		t, profile := base, d.Profile
		t.Model = models.Name(profile.Model, "", p.Dir)
		t.Revision = profile.Revision
		t.Profile = profile.ID
		t.RemoteCode = profile.TrustRemoteCode
		t.Framework = plan.Framework(d.Engine.Name)
		t.Shape = d.Topology.Shape()
		t.TensorParallel = profile.TensorParallel
		if profile.Deferred != "" {
			advice := session.Deferral(profile.Deferred)
			t.State, t.Status, t.Reason = ledger.Deferred, advice.Status, advice.Reason
		}
		tasks = append(tasks, withDefaultShape(t))
	}
	return tasks, nil
}

// withDefaultShape gives t the smallest shape that its probe can pass in, unless it has one. The context probe always
// uses one worker.
func withDefaultShape(t Task) Task {
	if t.Probe == "context" || t.Probe == "ready" && t.Shape == "" {
		t.Shape = "1"
	}
	t.Shape = cmp.Or(t.Shape, plan.Converged.Shape())
	return t
}
