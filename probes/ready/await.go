package ready

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/result"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/rig"
)

// DefaultWait is above the ten minutes that a large fleet takes.
const DefaultWait = 20 * time.Minute

// replica is a worker that is ready, and its place in the result.
type replica struct {
	rig.Worker
	row int
}

// await records every worker that serves the model, and returns those that came up.
func (c *check) await(ctx context.Context, fleet *launch.Fleet) (up []replica) {
	wait := cmp.Or(c.Setup.Wait, DefaultWait)
	ctx, enough := context.WithTimeout(ctx, wait)
	defer enough()
	workers, errs := make([]rig.Worker, len(fleet.Workers)), make([]error, len(fleet.Workers))
	var ready atomic.Int64
	var asking sync.WaitGroup
	for i, w := range fleet.Workers {
		asking.Go(func() {
			if workers[i], errs[i] = c.Await(ctx, w, fleet.Model); errs[i] != nil {
				return
			}
			c.Say("%s: %s is ready after %.1f s", c.deployment.ID(), w.Name, workers[i].Ready.Seconds())
			if int(ready.Add(1)) == c.needed {
				enough()
			}
		})
	}
	asking.Wait()

	counted, trouble := 0, ""
	for i, w := range workers {
		if rig.IsOtherModel(errs[i]) && ready.Load() > 0 {
			continue
		}
		counted++
		row := describe(w)
		if row.Replica = len(c.Replicas); errs[i] != nil {
			row.Error, row.ReadySeconds = errs[i].Error(), nil
			trouble = cmp.Or(trouble, fmt.Sprintf("; %s: %s", w.Name, errs[i]))
		} else {
			up = append(up, replica{w, row.Replica})
		}
		if !c.Attached() {
			row.Case = c.deployment.ID()
		}
		c.Simulated = c.Simulated || w.Simulated
		c.Replicas = append(c.Replicas, row)
	}
	if detail := fmt.Sprintf("%d of %d replicas are ready", len(up), counted); len(up) < cmp.Or(c.needed, counted) {
		c.miss(c.deployment.ID(), "ready", result.Failed, "FAIL_NOT_READY", fmt.Sprintf("%s within %s%s", detail, wait, trouble))
	} else {
		c.pass(c.deployment.ID(), "ready", detail)
	}
	return up
}

func describe(w rig.Worker) result.Replica {
	row := result.Replica{
		Name: w.Name, URL: w.URL(), Role: string(w.Role), Engine: string(w.Kind), Model: w.Model.ID, Config: map[string]any{},
		StartedSeconds: w.Started.Seconds(), ReadySeconds: new(w.Ready.Seconds()),
	}
	for name, value := range w.Settings {
		row.Config[name] = value
	}
	row.Revision, _ = row.Config[engine.Revision].(string)
	if delete(row.Config, engine.Revision); w.Version != "" {
		row.Config["version"] = w.Version
	}
	return row
}

func ofRole(replicas []replica, role config.Role) (found []replica) {
	for _, r := range replicas {
		if r.Role == role {
			found = append(found, r)
		}
	}
	return found
}
