package ledger

import "database/sql"

// Holding is something that a probe must undo, such as a process that it started. It is recorded first, so
// that a later run can undo it after a crash.
type Holding struct {
	ID     int64
	Record string // JSON, in a form that belongs to its kind
}

// Hold records the holding that choose returns. No other process can add a holding while choose runs.
func (l *Ledger) Hold(kind string, choose func(held []Holding) (record string, err error)) (id int64, err error) {
	var refusal error
	err = l.write(func(tx *sql.Tx) error {
		held, err := holdings(tx, kind)
		if err != nil {
			return err
		}
		var record string
		if record, refusal = choose(held); refusal != nil {
			return nil
		}
		return tx.QueryRow(`INSERT INTO holdings (kind, record) VALUES (?, ?) RETURNING id`, kind, record).Scan(&id)
	})
	if refusal != nil {
		return 0, refusal
	}
	return id, err
}

// Amend replaces a holding's record, unless that has changed since it was read.
func (l *Ledger) Amend(old Holding, record string) (amended bool, err error) {
	amended, err = changed(l.db, `UPDATE holdings SET record = ? WHERE id = ? AND record = ?`, record, old.ID, old.Record)
	return amended, l.named(err)
}

// Release forgets a holding that has been undone.
func (l *Ledger) Release(id int64) error {
	_, err := l.db.Exec(`DELETE FROM holdings WHERE id = ?`, id)
	return l.named(err)
}

// Holdings lists the holdings of one kind, oldest first.
func (l *Ledger) Holdings(kind string) ([]Holding, error) {
	held, err := holdings(l.db, kind)
	return held, l.named(err)
}

func holdings(q querier, kind string) ([]Holding, error) {
	return collect(q, func(h *Holding) []any { return []any{&h.ID, &h.Record} }, `SELECT id, record FROM holdings WHERE kind = ? ORDER BY id`, kind)
}
