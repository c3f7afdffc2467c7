package ledger

// Holding is something that a probe must undo, such as a process that it started. It is recorded first, so
// that a later run can undo it after a crash.
type Holding struct {
	ID     int64
	Record string // JSON, in a form that belongs to its kind
}

// Hold records the holding that choose returns. No other process can add a holding while choose runs.
func (l *Ledger) Hold(kind string, choose func(held []Holding) (record string, err error)) (id int64, err error) {
	return Read(l, func(tx Tx) (int64, error) {
		held, err := tx.Holdings(kind)
		if err != nil {
			return 0, err
		}
		record, err := choose(held)
		if err != nil {
			return 0, err
		}
		return scalar[int64](tx, `INSERT INTO holdings (kind, record) VALUES (?, ?) RETURNING id`, kind, record)
	})
}

// Amend replaces a holding's record, unless that has changed since it was read.
func (tx Tx) Amend(old Holding, record string) (amended bool, err error) {
	return scalar[bool](tx, `UPDATE holdings SET record = ? WHERE id = ? AND record = ? RETURNING true`, record, old.ID, old.Record)
}

// Release forgets a holding that has been undone.
func (tx Tx) Release(id int64) error {
	return tx.exec(`DELETE FROM holdings WHERE id = ?`, id)
}

// Holdings lists the holdings of one kind, oldest first.
func (tx Tx) Holdings(kind string) ([]Holding, error) {
	return collect(tx, func(h *Holding) []any { return []any{&h.ID, &h.Record} }, `SELECT id, record FROM holdings WHERE kind = ? ORDER BY id`, kind)
}
