package ledger

import (
	"fmt"
	"strconv"
	"time"

	"github.com/warmgate/warmgate/probes/result"
)

// Attempt is one try at a case. A run is all that went to one output folder; a round is one pass over its cases.
type Attempt struct {
	Run, Case string
	Number    int // from 1
	Round     int
	Digest    string // of all that defines the case

	Started, Ended time.Time
	Outcome        result.Outcome // empty unless it finished
	Seal           string         // the checksum of its evidence
}

// Name is the case's, with -r2 and so on after the first attempt.
func (a Attempt) Name() string {
	if a.Number <= 1 {
		return a.Case
	}
	return a.Case + "-r" + strconv.Itoa(a.Number)
}

// BeginRound goes on with a run's last round if that was interrupted and fresh is false, and otherwise starts the next.
func (tx Tx) BeginRound(run string, fresh bool) (round int, err error) {
	return scalar[int](tx, `INSERT INTO runs VALUES (?, 1, 0)
		ON CONFLICT DO UPDATE SET round = round + (finished OR ?), finished = 0 RETURNING round`, run, fresh)
}

// EndRound records that every case of the run's round has finished.
func (tx Tx) EndRound(run string) error {
	return tx.finish("run "+run, `UPDATE runs SET finished = 1 WHERE id = ?`, run)
}

// Begin records the start of a, whose number the caller chose.
func (l *Ledger) Begin(a Attempt) error {
	return l.Transact(func(tx Tx) error {
		id, err := scalar[int64](tx, `INSERT INTO cases (run, name) VALUES (?, ?) ON CONFLICT DO UPDATE SET name = name RETURNING id`, a.Run, a.Case)
		if err != nil {
			return err
		}
		return tx.exec(`INSERT INTO attempts (case_id, number, round, digest, started) VALUES (?, ?, ?, ?, ?)`,
			id, a.Number, a.Round, a.Digest, a.Started.UnixMilli())
	})
}

// End records how a ended.
func (tx Tx) End(a Attempt) error {
	return tx.finish("attempt "+a.Name(), `UPDATE attempts SET ended = ?, outcome = ?, seal = ?
		WHERE number = ? AND case_id = (SELECT id FROM cases WHERE run = ? AND name = ?)`,
		a.Ended.UnixMilli(), a.Outcome, a.Seal, a.Number, a.Run, a.Case)
}

// finish runs an update that must find its row.
func (tx Tx) finish(what, update string, args ...any) error {
	found, err := scalar[bool](tx, update+` RETURNING true`, args...)
	if err == nil && !found {
		return tx.named(fmt.Errorf("%s was never begun", what))
	}
	return err
}

// Attempts lists all of a run's attempts, oldest first.
func (tx Tx) Attempts(run string) ([]Attempt, error) {
	return collect(tx, func(a *Attempt) []any {
		return []any{&a.Run, &a.Case, &a.Number, &a.Round, &a.Digest, unixMillis{&a.Started}, unixMillis{&a.Ended}, &a.Outcome, &a.Seal}
	}, `SELECT run, name, number, round, digest, started, ended, outcome, seal
		FROM attempts JOIN cases ON cases.id = case_id WHERE run = ? ORDER BY attempts.rowid`, run)
}
