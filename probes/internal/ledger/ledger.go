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
	Tx
	db *sql.DB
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
func Open(path string) (*Ledger, error) { return open(path, migrations) }

func open(path string, steps []string) (*Ledger, error) {
	db, err := connect(path)
	l := &Ledger{Tx{db, path}, db}
	if err != nil {
		return nil, l.named(err)
	}
	if err := l.Transact(func(tx Tx) error { return tx.named(migrate(tx, steps)) }); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return l, nil
}

func connect(path string) (*sql.DB, error) {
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
	return db, nil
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
