package ledger

import "time"

// ModelFacts returns the facts stored for a model since the given time, or "".
func (tx Tx) ModelFacts(model string, since time.Time) (string, error) {
	return scalar[string](tx, `SELECT facts FROM model_facts WHERE model = ? AND fetched >= ?`, model, since.UnixMilli())
}

// SetModelFacts stores what a look-up found.
func (tx Tx) SetModelFacts(model, facts string, now time.Time) error {
	return tx.exec(`INSERT OR REPLACE INTO model_facts VALUES (?, ?, ?)`, model, facts, now.UnixMilli())
}
