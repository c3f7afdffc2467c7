package ledger

import (
	"database/sql"
	"errors"
	"time"
)

// ModelFacts returns the facts stored for a model since the given time, or "".
func (tx Tx) ModelFacts(model string, since time.Time) (facts string, err error) {
	err = tx.tx.QueryRow(`SELECT facts FROM model_facts WHERE model = ? AND fetched >= ?`, model, since.UnixMilli()).Scan(&facts)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return facts, err
}

// SetModelFacts stores what a look-up found.
func (tx Tx) SetModelFacts(model, facts string, now time.Time) error {
	_, err := tx.tx.Exec(`INSERT OR REPLACE INTO model_facts VALUES (?, ?, ?)`, model, facts, now.UnixMilli())
	return err
}
