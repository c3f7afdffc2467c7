// Package maxcontext finds the longest context that an engine really serves, to one user and to several at once.
//
// There are two searches. The outer one chooses launches, which take minutes. The inner one sends requests to
// whatever a launch gave. Both only record, and a row is a pure function of those records.
package maxcontext

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/evidence"
	"github.com/warmgate/warmgate/probes/internal/plan"
	"github.com/warmgate/warmgate/probes/internal/session"
	"github.com/warmgate/warmgate/probes/internal/testbed"
	"github.com/warmgate/warmgate/probes/result"
)

const probeName = "context"

// Options are this probe's own.
type Options struct {
	MaxSeqs    []int // in place of the plan's; for attached engines, 1 by default
	Disruptive bool  // attached engines may be crashed
}

// Run measures every row. A dry run prints them and returns nil.
func Run(ctx context.Context, setup probes.Setup, options Options) (*result.Context, error) {
	setup.Jobs = cmp.Or(setup.Jobs, 1) // Even simulated rows run one at a time, since each starts from the one before.
	s, err := session.New(probeName, setup)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if err := options.check(s); err != nil {
		return nil, err
	}
	if setup.Sim {
		s.Plan, s.Source = simulatedPlan(), testbed.Simulators(simulate)
	}
	all, err := rowSpecs(s, slices.Compact(slices.Sorted(slices.Values(options.MaxSeqs))))
	if err != nil {
		return nil, err
	}
	j := newJudge(setup.Out, s.Dir, setup.Jobs)
	var cases []session.Case
	for _, c := range all {
		cases = append(cases, session.Case{
			ID: c.id, About: c.rowInfo, Digest: c.deployment.Digest(c.utilizations, setup.Sim), Preview: c.preview(s),
			Run: func(ctx context.Context, w *evidence.Writer) error {
				j.begin(c.id, w.Dir)
				return (&rowRun{Session: s, rowSpec: c, judge: j, evidence: w}).run(ctx)
			},
		})
	}
	err = s.Run(ctx, cases, j)
	err = errors.Join(err, j.publishUnfinished())
	return j.latest, err
}

func (o Options) check(s *session.Session) error {
	for _, users := range o.MaxSeqs {
		if users < 1 || users > plan.MaxUsers {
			return probes.BadInput("--max-seqs: %d is not from 1 to %d", users, plan.MaxUsers)
		}
	}
	switch {
	case !s.Attached():
	case slices.ContainsFunc(s.Setup.Config.Backends, func(b config.Backend) bool { return b.Role != "" }):
		return probes.BadInput("this probe measures converged replicas only: give --backend, with no --prefill or --decode")
	case !o.Disruptive && s.Setup.DryRun == nil:
		return probes.BadInput("this probe fills a replica's KV cache, which stalls its other requests and can crash it: drain the replica, and add --disruptive")
	}
	return nil
}
