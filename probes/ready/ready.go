// Package ready waits for replicas, makes each generate, and compares what they say of themselves.
package ready

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/plan"
	"github.com/warmgate/warmgate/probes/internal/session"
	"github.com/warmgate/warmgate/probes/report"
	"github.com/warmgate/warmgate/probes/result"
)

// Options are this probe's own.
type Options struct {
	// Replicas is how many attached replicas must come up; 0 for all. With a plan or --sim, it is how many
	// converged ones to start, in place of the plan's topologies.
	Replicas int
}

// Run checks every deployment in turn. A dry run prints them and returns nil.
func Run(ctx context.Context, setup probes.Setup, options Options) (*result.Readiness, error) {
	s, err := session.New("ready", setup)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	switch given := len(setup.Config.Backends); {
	case s.Attached() && options.Replicas > given:
		return nil, probes.BadInput("--replicas is %d, but only %d were given", options.Replicas, given)
	case s.Attached() && options.Replicas > 0 && len(s.Plan.Topologies) > 1:
		return nil, probes.BadInput("--replicas cannot count converged and disaggregated replicas together: probe them apart")
	case !s.Attached() && options.Replicas > plan.MaxWorkers:
		return nil, probes.BadInput("--replicas is %d, but at most %d can be started", options.Replicas, plan.MaxWorkers)
	case !s.Attached() && options.Replicas > 0:
		s.Plan.Topologies = []plan.Topology{{Converged: options.Replicas}}
	}
	deployments := s.Plan.Deployments()
	if setup.DryRun != nil {
		var cases []session.Case
		for _, d := range deployments {
			cases = append(cases, session.Case{ID: d.ID(), Preview: s.Preview(d)})
		}
		return nil, s.PrintCases(cases)
	}
	if err := s.Begin(); err != nil {
		return nil, err
	}
	t := &summary{Readiness: &result.Readiness{Schema: result.ReadinessSchema, Warmgate: setup.Version}}
	for _, d := range deployments {
		c := &check{Session: s, summary: t, deployment: d, needed: options.Replicas}
		err := c.run(ctx)
		if ctx.Err() != nil {
			t.Interrupted = true
			t.addProblem(d.ID(), "finished", result.CouldNotTell, "BLOCKED_NOT_RUN", "the run was interrupted")
			break
		}
		if err != nil {
			return nil, err
		}
	}
	t.conclude()
	t.Written = time.Now().UTC().Truncate(time.Second)
	return t.Readiness, report.Save(setup.Out, t.Readiness)
}

// check is the probe's work on one deployment.
type check struct {
	*session.Session
	*summary
	deployment plan.Deployment
	needed     int
}

func (c *check) run(ctx context.Context) error {
	id := c.deployment.ID()
	if why := c.deployment.Profile.Deferred; why != "" {
		c.advise(id, session.Deferral(why))
		return nil
	}
	logs := filepath.Join(c.Dir, id)
	if c.Setup.Plan != "" {
		if err := os.MkdirAll(logs, 0o755); err != nil {
			return err
		}
	}
	c.Doing("%s: waiting for %d replicas", id, c.deployment.Topology.Workers())
	fleet, err := c.Source.Start(ctx, c.deployment, logs)
	if failure, ok := errors.AsType[*launch.Failure](err); ok {
		c.advise(id, session.Advise(failure))
		return nil
	} else if err != nil {
		return err
	}
	workers := c.await(ctx, fleet)
	c.generate(ctx, workers)
	c.compare(workers)
	c.countGPUs(workers)
	if _, err := fleet.Stop(); err != nil {
		c.addProblem(id, "teardown", result.Failed, "FAIL_TEARDOWN", fmt.Sprint(err))
	}
	return nil
}
