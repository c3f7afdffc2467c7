// Package ledger is the SQLite file in which probes keep their cases and attempts, and what they have started.
// Several processes may share one.
package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver
)

// Ledger is an open ledger file, safe for concurrent use. Its methods take no context, since what happened must be
// recorded after Ctrl-C too.
type Ledger struct {
	db   *sql.DB
	path string
}

// DefaultPath is one file for each user, so that any later run finds what a crashed one left behind.
func DefaultPath() (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("no place for the ledger, so give --ledger: %w", err)
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "warmgate", "ledger.db"), nil
}

// Open creates or migrates the ledger at path. One that is corrupt, newer or another program's is left untouched.
func Open(path string) (*Ledger, error) {
	l, err := open(path, migrations)
	if err != nil {
		return nil, fmt.Errorf("ledger %s: %w", path, err)
	}
	return l, nil
}

func open(path string, steps []string) (*Ledger, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := create(absolute); err != nil {
		return nil, err
	}
	// Transactions take the write lock at once, so that two that read and then write cannot deadlock.
	source := url.URL{Scheme: "file", Path: absolute, RawQuery: "_txlock=immediate&_pragma=busy_timeout(60000)&_pragma=foreign_keys(1)"}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	l := &Ledger{db: db, path: path}
	err = l.transact(func(tx *sql.Tx) error {
		if err := checkWhole(tx, absolute); err != nil {
			return err
		}
		return migrate(tx, steps)
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return l, nil
}

// create makes the file if it is missing. The file is private, since it holds command lines that a later run executes.
func create(path string) error {
	if info, err := os.Stat(path); err == nil {
		return inspect(path, info) // It is not opened: closing another descriptor would drop this process's locks.
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// Close releases the file.
func (l *Ledger) Close() error { return l.db.Close() }

func (l *Ledger) transact(do func(*sql.Tx) error) error {
	tx, err := l.db.Begin()
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback() // The first error is the one that matters.
		return err
	}
	return tx.Commit()
}

// write is transact, with the ledger's name on its errors.
func (l *Ledger) write(do func(*sql.Tx) error) error { return l.named(l.transact(do)) }

func (l *Ledger) named(err error) error {
	if err != nil {
		return fmt.Errorf("ledger %s: %w", l.path, err)
	}
	return nil
}

// querier is a database or a transaction.
type querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
	Exec(query string, args ...any) (sql.Result, error)
}

// changed runs a statement, and reports whether it touched a row.
func changed(q querier, statement string, args ...any) (bool, error) {
	done, err := q.Exec(statement, args...)
	if err != nil {
		return false, err
	}
	n, err := done.RowsAffected()
	return n > 0, err
}

// collect scans each row into the fields that columns points at.
func collect[T any](q querier, columns func(*T) []any, query string, args ...any) (all []T, err error) {
	rows, err := q.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
