package ledger

import "time"

// Account is the admission limits and current usage of one owner of tasks.
type Account struct {
	Name       string
	MaxActive  int
	Reserved   int // of those, for recent models
	RecentDays int

	Active int
	// MeanDuration is the mean time that its tasks took, or 0 if none has run.
	MeanDuration time.Duration
}

// Accounts lists all accounts, by name.
func (tx Tx) Accounts() ([]Account, error) {
	return collect(tx, func(a *Account) []any {
		return []any{&a.Name, &a.MaxActive, &a.Reserved, &a.RecentDays, &a.Active, &a.MeanDuration}
	}, `SELECT name, most_active, reserved, recent_days, coalesce(active, 0), coalesce(pace, 0) FROM accounts LEFT JOIN (
			SELECT account, count(*) FILTER (WHERE state IN (?1, ?2)) AS active,
				CAST(avg(ended - started) FILTER (WHERE state = ?3) * 1000000 AS INTEGER) AS pace
			FROM tasks GROUP BY account
		) ON account = name ORDER BY name`, Waiting, Running, Done)
}

// SetAccount stores a's rules.
func (tx Tx) SetAccount(a Account) error {
	return tx.exec(`INSERT INTO accounts VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET most_active = ?2, reserved = ?3, recent_days = ?4`,
		a.Name, a.MaxActive, a.Reserved, a.RecentDays)
}
