package ledger

import (
	"database/sql"
	"fmt"
)

// Tx reads and writes the ledger's tables, and names the file in its errors. The Tx that a Ledger embeds commits each
// statement on its own.
type Tx struct {
	querier querier
	path    string
}

// querier is a database or a transaction.
type querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
	QueryRow(query string, args ...any) *sql.Row
	Exec(query string, args ...any) (sql.Result, error)
}

// Transact commits all that do does, or nothing, and keeps other processes from writing meanwhile. do must not call
// the ledger's own methods.
func (l *Ledger) Transact(do func(Tx) error) error {
	tx, err := l.db.Begin()
	if err != nil {
		return l.named(err)
	}
	if err := do(Tx{tx, l.path}); err != nil {
		_ = tx.Rollback() // The first error is the one that matters.
		return err
	}
	return l.named(tx.Commit())
}

// Read is Transact for a function that returns a value.
func Read[T any](l *Ledger, read func(Tx) (T, error)) (answer T, err error) {
	err = l.Transact(func(tx Tx) (err error) {
		answer, err = read(tx)
		return err
	})
	return answer, err
}

func (tx Tx) named(err error) error {
	if err != nil {
		return fmt.Errorf("ledger %s: %w", tx.path, err)
	}
	return nil
}

func (tx Tx) exec(statement string, args ...any) error {
	_, err := tx.querier.Exec(statement, args...)
	return tx.named(err)
}

// collect scans each row into the fields that columns points at.
func collect[T any](tx Tx, columns func(*T) []any, query string, args ...any) (all []T, err error) {
	rows, err := tx.querier.Query(query, args...)
	if err != nil {
		return nil, tx.named(err)
	}
	defer rows.Close()
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, tx.named(err)
		}
		all = append(all, row)
	}
	return all, tx.named(rows.Err())
}

// scalar returns the one value that a statement gives, or the zero value if it gives no row.
func scalar[T any](tx Tx, query string, args ...any) (value T, err error) {
	all, err := collect(tx, func(v *T) []any { return []any{v} }, query, args...)
	if len(all) > 0 {
		value = all[0]
	}
	return value, err
}
