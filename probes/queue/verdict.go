package queue

import (
	"context"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/evidence"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/internal/session"
	"github.com/warmgate/warmgate/probes/maxcontext"
	"github.com/warmgate/warmgate/probes/qualify"
	"github.com/warmgate/warmgate/probes/ready"
	"github.com/warmgate/warmgate/probes/result"
)

// probesByName each save a result, from which the task's verdict is read.
var probesByName = map[string]func(context.Context, probes.Setup) error{
	"qualify": withDefaults(qualify.Run), "ready": withDefaults(ready.Run), "context": withDefaults(maxcontext.Run),
}

func withDefaults[O, R any](run func(context.Context, probes.Setup, O) (R, error)) func(context.Context, probes.Setup) error {
	return func(ctx context.Context, setup probes.Setup) error {
		var defaults O
		_, err := run(ctx, setup, defaults)
		return err
	}
}

type verdict struct {
	status, reason string
	httpStatus     int
}

func (v verdict) ended(t Task) Task {
	t.State, t.Status, t.Reason, t.HTTPStatus = ledger.Done, v.status, v.reason, v.httpStatus
	return t
}

// finishedIn reads the result in a folder, and returns the verdict of its worst row. It reports false if there is no
// result, or the run was interrupted.
func finishedIn(out, probe string) (v verdict, finished bool) {
	results, err := result.ReadAll(out)
	if err != nil {
		return v, false
	}
	var rows []verdict
	switch r := results[0].(type) {
	case *result.Qualification:
		finished = r.Status != result.MatrixInterrupted
		for _, c := range r.Rows {
			rows = append(rows, verdict{c.Status, c.Reason, c.ObservedAccessHTTPStatus})
		}
	case *result.Readiness:
		finished = !r.Interrupted
		rows = []verdict{{status: r.Status}}
		if at := slices.IndexFunc(r.Gates, func(g result.Gate) bool { return g.Verdict != result.Passed }); at >= 0 {
			rows[0].reason = r.Gates[at].Detail
		}
	case *result.Context:
		index, err := evidence.ReadIndex(evidence.Dir(out, probe))
		finished = err == nil && !slices.ContainsFunc(index.Cases, func(e evidence.Entry) bool {
			// The index is saved a moment before the result.
			return e.Attempt == "" || !slices.ContainsFunc(r.Attempts, func(a result.Attempt) bool { return a.Case == e.Attempt && a.Outcome != "" })
		})
		for _, row := range r.Rows {
			status := strings.ToUpper(string(row.Outcome())) + "_CONTEXT"
			if row.Outcome() == result.Blocked {
				status = session.Advise(&launch.Failure{Cause: launch.Cause(row.Cause)}).Status
			}
			rows = append(rows, verdict{status: status, reason: row.Error})
		}
	}
	if len(rows) == 0 {
		return v, false
	}
	severity := func(v verdict) int { return slices.Index(result.Outcomes, result.OutcomeOf(v.status)) }
	return slices.MaxFunc(rows, func(a, b verdict) int { return severity(a) - severity(b) }), finished
}
