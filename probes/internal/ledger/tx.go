package ledger

import (
	"database/sql"
	"errors"
	"time"

	"modernc.org/sqlite"
)

// Tx is a transaction on the queue and the denylist. No other process changes them while it lasts.
type Tx struct{ tx *sql.Tx }

// Transact commits all that do does, or nothing. do must not call the ledger's own methods.
func (l *Ledger) Transact(do func(Tx) error) error {
	err := l.transact(func(tx *sql.Tx) error { return do(Tx{tx}) })
	if _, ours := errors.AsType[*sqlite.Error](err); ours {
		return l.named(err)
	}
	return err
}

// Read is Transact for a function that returns a value.
func Read[T any](l *Ledger, read func(Tx) (T, error)) (answer T, err error) {
	err = l.Transact(func(tx Tx) (err error) {
		answer, err = read(tx)
		return err
	})
	return answer, err
}

func milliseconds(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
