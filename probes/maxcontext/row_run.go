package maxcontext

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/warmgate/warmgate/probes/internal/evidence"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/session"
	"github.com/warmgate/warmgate/probes/internal/testbed"
)

// rowRun is one attempt at a row.
type rowRun struct {
	*session.Session
	rowSpec
	judge    *judge
	evidence *evidence.Writer

	launches, sent int
	current        *outcome
}

func (w *rowRun) run(ctx context.Context) error {
	earlier := w.judge.earlier(w.rowInfo)
	switch {
	case w.Deferred != "":
		w.record(record{End: &ending{}})
	case earlier != nil && earlier.fault != nil: // What blocked fewer users blocks more users too.
		w.record(record{Begin: &begin{ModelLimit: earlier.ModelLimit, Seed: earlier.attempt}})
		w.record(record{End: &ending{earlier.fault}})
	case w.replica != nil:
		return w.attach(ctx, earlier)
	default:
		return w.search(ctx, earlier)
	}
	return nil
}

func (w *rowRun) attach(ctx context.Context, earlier *rowEvidence) error {
	b, known := &begin{Fixed: true}, knownBounds{}
	if earlier != nil {
		best := earlier.best()
		b.Seed = earlier.attempt
		b.SeedLimit = earlier.limitedBy(best)
		known = best.bounds()
	}
	w.record(record{Begin: b})
	if err := w.launch(ctx, w.replica, setting{}, known); err != nil {
		return err
	}
	w.record(record{End: &ending{w.current.failure}})
	return nil
}

func (w *rowRun) search(ctx context.Context, earlier *rowEvidence) error {
	s, b := w.newSearch(w.Plan.Dir), &begin{}
	if earlier != nil {
		s.seed(earlier)
		b.Seed, b.SeedLimit = earlier.attempt, earlier.limitedBy(earlier.best())
	}
	b.ModelLimit = s.limit
	b.Fixed = s.fixed
	b.Ceiling = s.ceiling
	w.record(record{Begin: b})
	for !s.over {
		if err := w.launch(ctx, w.Source, s.next(), s.known); err != nil {
			return err
		}
		s.update(w.current)
	}
	w.record(record{End: &ending{s.fault}})
	return nil
}

// launch starts and measures one engine, and leaves the outcome in current. It fails only where the probe cannot go
// on.
func (w *rowRun) launch(ctx context.Context, source testbed.Source, s setting, known knownBounds) error {
	w.launches++
	w.current = &outcome{setting: s}
	w.record(record{Launch: &s})
	dir := filepath.Join(w.evidence.Dir, fmt.Sprint("launch-", w.launches))
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	w.doing("%s", w.describe(s))
	var stopErr error
	fleet, err := source.Start(ctx, w.with(s), dir)
	if err == nil {
		err = w.measure(ctx, fleet, dir, known)
		_, stopErr = fleet.Stop() // What is left running would spoil every later launch.
	}
	failure, failed := errors.AsType[*launch.Failure](err)
	if ctx.Err() != nil || stopErr != nil || err != nil && !failed {
		if ctx.Err() != nil && stopErr != nil {
			w.Say("%s: %v", w.id, stopErr)
		}
		return cmp.Or(stopErr, ctx.Err(), err)
	}
	w.record(record{Stopped: &ending{failure}})
	if failed {
		w.Say("%s: %s: %s", w.id, failure.Cause, failure.Detail)
	}
	return nil
}

func (w *rowRun) measure(ctx context.Context, fleet *launch.Fleet, dir string, known knownBounds) error {
	waiting, cancel := context.WithTimeout(ctx, w.readyTimeout())
	defer cancel()
	worker, err := w.Await(waiting, fleet.Workers[0], fleet.Model)
	if testbed.IsOtherModel(err) {
		return &launch.Failure{Cause: otherModel, Detail: w.Hide(err.Error())}
	} else if err != nil {
		return &launch.Failure{Cause: testbed.NotReady, Worker: worker.Name, Detail: w.Hide(err.Error())}
	}
	return (&measurer{rowRun: w, worker: worker}).run(ctx, fleet, dir, known)
}

func (w *rowRun) readyTimeout() time.Duration { return cmp.Or(w.Setup.Wait, time.Minute) }

func (w *rowRun) record(r record) {
	w.evidence.Append(r)
	if w.current != nil {
		w.current.add(r)
	}
}

func (w *rowRun) doing(format string, args ...any) {
	w.Doing("%s: %s%s", w.id, fmt.Sprintf(format, args...), w.judge.timeLeft())
}

func (w *rowRun) describe(s setting) string {
	if w.replica != nil {
		return "waiting for " + w.Replica
	}
	text := fmt.Sprintf("launch %d, with the engine's own length", w.launches)
	if s.Length > 0 {
		text = fmt.Sprintf("launch %d, with length %d", w.launches, s.Length)
	}
	if s.Utilization > 0 {
		text += " at utilization " + formatShare(s.Utilization)
	}
	return text
}
