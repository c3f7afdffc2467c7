package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/evidence"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/result"
)

// Case is a unit of work that is resumed whole or not at all.
type Case struct {
	ID     string
	Digest string // of all that defines it
	About  any    // kept in the index
	// Preview is what a dry run prints for the case.
	Preview []string
	// Run does the work and records the evidence. It fails only where the probe itself cannot go on, as on a full
	// disk.
	Run func(context.Context, *evidence.Writer) error
}

// Judge turns a probe's evidence into its result. Its methods are never called at once.
type Judge interface {
	// Grade sums up a case that has just finished.
	Grade(evidence.Entry) result.Outcome
	// Publish is called after every change, so that a result exists however the run ends.
	Publish(evidence.Index) error
}

type run struct {
	*Session
	judge Judge
	round int

	mu       sync.Mutex
	index    evidence.Index
	attempts []ledger.Attempt // as the ledger last gave them
}

// Run runs the cases that the last run in this folder left unfinished, or all if it left none.
// After Ctrl-C it returns nil, with cases in the index that have no attempt. A dry run only prints them.
func (s *Session) Run(ctx context.Context, cases []Case, judge Judge) error {
	if s.Setup.DryRun != nil {
		return s.PrintCases(cases)
	}
	if err := s.Begin(); err != nil {
		return err
	}
	r := &run{Session: s, judge: judge}
	todo, err := r.resume(cases)
	if err != nil {
		return err
	}
	jobs := cmp.Or(s.Setup.Jobs, 1)
	if s.Setup.Sim {
		jobs = cmp.Or(s.Setup.Jobs, len(cases))
	}
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(jobs)
	for _, i := range todo {
		running.Go(func() error { return r.attempt(ctx, i, cases[i]) })
	}
	if err := running.Wait(); err != nil || r.index.Unfinished() > 0 {
		return err
	}
	return s.ledger.EndRound(r.index.Run)
}

// resume fills in the index with the attempts that still count, and returns the other cases.
func (r *run) resume(cases []Case) (todo []int, err error) {
	l, err := r.Ledger()
	if err != nil {
		return nil, err
	}
	old, err := evidence.ReadIndex(r.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, probes.BadInput("%w; give another --out", err)
	}
	r.index = evidence.Index{Run: cmp.Or(old.Run, rand.Text()), Warmgate: r.Setup.Version}
	// Attached engines may have changed in any way since the last run, so their cases are never resumed.
	if r.round, err = l.BeginRound(r.index.Run, r.Setup.Fresh || r.Attached()); err != nil {
		return nil, err
	}
	if r.attempts, err = l.Attempts(r.index.Run); err != nil {
		return nil, err
	}
	r.index.Attempts = old.Attempts
	for i, c := range cases {
		entry := evidence.Entry{Case: c.ID}
		if entry.About, err = json.Marshal(c.About, json.Deterministic(true)); err != nil {
			return nil, err
		}
		if kept, ok := r.kept(c, old); ok {
			entry.Attempt, entry.Seal = kept.Name(), kept.Seal
			r.Say("%s: %s, kept from the last run", entry.Attempt, kept.Outcome)
		} else {
			todo = append(todo, i)
		}
		r.index.Cases = append(r.index.Cases, entry)
	}
	return todo, r.publish()
}

// kept finds an earlier attempt that makes it unnecessary to run c again.
func (r *run) kept(c Case, old evidence.Index) (ledger.Attempt, bool) {
	for _, a := range slices.Backward(r.attempts) {
		if a.Case != c.ID || a.Outcome == "" {
			continue
		}
		indexed := slices.ContainsFunc(old.Cases, func(e evidence.Entry) bool { return e.Attempt == a.Name() })
		// An interrupted --retry-failed had kept passes from earlier rounds.
		resumed := old.Unfinished() > 0 && !r.Setup.Fresh && !r.Attached()
		counts := a.Round == r.round || indexed && resumed
		if r.Setup.RetryFailed {
			counts = (counts || indexed) && a.Outcome == result.Pass
		}
		return a, counts && a.Digest == c.Digest && evidence.Check(filepath.Join(r.Dir, a.Name()), a.Seal) == nil
	}
	return ledger.Attempt{}, false
}

func (r *run) attempt(ctx context.Context, i int, c Case) error {
	if ctx.Err() != nil {
		return nil
	}
	a, w, err := r.begin(c)
	if err != nil {
		return err
	}
	err = c.Run(ctx, w)
	err = errors.Join(err, w.Close())
	if ctx.Err() != nil {
		r.Say("%s: interrupted", a.Name())
		return nil
	}
	if err != nil {
		return err
	}
	if a.Seal, err = evidence.Seal(w.Dir); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	entry := &r.index.Cases[i]
	entry.Attempt, entry.Seal = a.Name(), a.Seal
	a.Ended = time.Now()
	a.Outcome = r.judge.Grade(*entry)
	if err := r.ledger.End(a); err != nil {
		return err
	}
	r.Say("%s: %s (%d of %d cases done)", a.Name(), a.Outcome, len(r.index.Cases)-r.index.Unfinished(), len(r.index.Cases))
	return r.publish()
}

// begin starts an attempt. Its number follows all those in the ledger, in the index and on disk, since an earlier run
// may have used another ledger.
func (r *run) begin(c Case) (a ledger.Attempt, w *evidence.Writer, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a = ledger.Attempt{Run: r.index.Run, Case: c.ID, Round: r.round, Digest: c.Digest, Started: time.Now()}
	for _, earlier := range r.attempts {
		if earlier.Case == c.ID {
			a.Number = max(a.Number, earlier.Number)
		}
	}
	for err = os.ErrExist; errors.Is(err, os.ErrExist); {
		a.Number++
		if slices.ContainsFunc(r.index.Attempts, func(earlier result.Attempt) bool { return earlier.Case == a.Name() }) {
			continue
		}
		w, err = evidence.Create(filepath.Join(r.Dir, a.Name()), r.Setup.Config.BackendKey, r.Setup.Config.HandoffKey)
	}
	if err != nil {
		return a, nil, err
	}
	if err := errors.Join(r.ledger.Begin(a), r.publish()); err != nil {
		return a, nil, errors.Join(err, w.Close())
	}
	return a, w, nil
}

// publish copies the ledger's attempts into the index, saves it and calls the judge. Attempts that only the index has
// are kept.
func (r *run) publish() (err error) {
	if r.attempts, err = r.ledger.Attempts(r.index.Run); err != nil {
		return err
	}
	positions := map[string]int{}
	for i, a := range r.index.Attempts {
		positions[a.Case] = i
	}
	for _, a := range r.attempts {
		if _, known := positions[a.Name()]; !known {
			positions[a.Name()] = len(r.index.Attempts)
			r.index.Attempts = append(r.index.Attempts, result.Attempt{})
		}
		r.index.Attempts[positions[a.Name()]] = result.Attempt{Case: a.Name(), Started: a.Started, Ended: a.Ended, Outcome: a.Outcome}
	}
	if err := r.index.Save(r.Dir); err != nil {
		return err
	}
	return r.judge.Publish(r.index)
}
