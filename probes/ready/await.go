package ready

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/testbed"
	"github.com/warmgate/warmgate/probes/result"
)

// defaultWait is above the ten minutes that a large fleet takes.
const defaultWait = 20 * time.Minute

// grace is how long the other replicas get once enough have answered, so that all which are up are checked. SGLang's
// health check takes a second.
const grace = 2 * time.Second

// replica is a worker that is ready, and its place in the result.
type replica struct {
	testbed.Worker
	row int
}

// await records every worker that serves the model, and returns those that came up.
func (c *check) await(ctx context.Context, fleet *launch.Fleet) (up []replica) {
	wait := cmp.Or(c.Setup.Wait, defaultWait)
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	workers, errs := c.awaitAll(waiting, fleet)

	counted, firstProblem := 0, ""
	for i, w := range workers {
		if testbed.IsOtherModel(errs[i]) && slices.Contains(errs, nil) {
			continue
		}
		counted++
		row := describe(w)
		row.Replica = len(c.Replicas)
		if errs[i] != nil {
			row.Error = errs[i].Error()
			row.ReadySeconds = nil
			firstProblem = cmp.Or(firstProblem, fmt.Sprintf("; %s: %s", w.Name, errs[i]))
		} else {
			up = append(up, replica{w, row.Replica})
		}
		if !c.Attached() {
			row.Case = c.deployment.ID()
		}
		c.Simulated = c.Simulated || w.Simulated
		c.Replicas = append(c.Replicas, row)
	}
	detail := fmt.Sprintf("%d of %d replicas are ready", len(up), max(counted, c.needed))
	switch {
	case ctx.Err() != nil:
		return nil // An interrupt says nothing of the replicas.
	case len(up) == counted && counted >= c.needed || c.enough(up):
		c.pass(c.deployment.ID(), "ready", detail)
	case waiting.Err() != nil:
		c.addProblem(c.deployment.ID(), "ready", result.Failed, "FAIL_NOT_READY", fmt.Sprintf("%s within %s%s", detail, wait, firstProblem))
	default:
		c.addProblem(c.deployment.ID(), "ready", result.Failed, "FAIL_NOT_READY", detail+firstProblem)
	}
	return up
}

// awaitAll waits for every worker, or for enough of them.
func (c *check) awaitAll(ctx context.Context, fleet *launch.Fleet) ([]testbed.Worker, []error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	workers, errs := make([]testbed.Worker, len(fleet.Workers)), make([]error, len(fleet.Workers))
	answered := make(chan int)
	for i, w := range fleet.Workers {
		go func() {
			workers[i], errs[i] = c.Await(ctx, w, fleet.Model)
			answered <- i
		}()
	}
	var up []replica
	for range fleet.Workers {
		i := <-answered
		if errs[i] != nil {
			continue
		}
		if c.Setup.Plan == "" { // The launcher reports the workers that it starts.
			c.Say("%s: %s is ready after %.1f s", c.deployment.ID(), workers[i].Name, workers[i].Ready.Seconds())
		}
		up = append(up, replica{Worker: workers[i]})
		if c.Attached() && c.enough(up) {
			time.AfterFunc(grace, cancel)
		}
	}
	return workers, errs
}

// enough reports whether these replicas satisfy --replicas. Prefills cannot answer without decoders, nor the reverse.
func (c *check) enough(up []replica) bool {
	return c.needed > 0 && len(up) >= c.needed && (len(ofRole(up, config.Prefill)) > 0) == (len(ofRole(up, config.Decode)) > 0)
}

func describe(w testbed.Worker) result.Replica {
	row := result.Replica{
		Name: w.Name, URL: w.URL(), Role: string(w.Role), Engine: string(w.Kind), Model: w.Model.ID, Config: map[string]any{},
		StartedSeconds: w.Started.Seconds(), ReadySeconds: new(w.Ready.Seconds()),
	}
	maps.Copy(row.Config, w.Settings)
	row.Revision, _ = row.Config[engine.Revision].(string)
	delete(row.Config, engine.Revision)
	if w.Version != "" {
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
