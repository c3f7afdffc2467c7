package queue

import (
	"cmp"
	"fmt"
	"time"

	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/internal/models"
)

// Rules change the limits of the accounts that tasks are added to. A nil field leaves its limit as it is.
type Rules struct{ MaxActive, Reserved, RecentDays *int }

const (
	defaultMaxActive  = 100
	defaultReserved   = 5
	defaultRecentDays = 7
	maxRecentDays     = 36500
)

// Refusal is a task that its account has no room for.
type Refusal struct {
	Task Task   `json:"task"`
	Rule string `json:"rule"` // "account_limit" or "reserved_for_recent_models"
	// Reason also says when to try again.
	Reason string `json:"reason"`
}

// readAccounts returns the accounts by name, so that one transaction can keep count of the tasks that it admits.
func readAccounts(tx ledger.Tx) (map[string]*ledger.Account, error) {
	all, err := tx.Accounts()
	byName := map[string]*ledger.Account{}
	for _, account := range all {
		byName[account.Name] = &account
	}
	return byName, err
}

// apply stores the rules in the accounts of these tasks, creating those that are new, and returns them by name.
func (r Rules) apply(tx ledger.Tx, tasks []Task) (map[string]*ledger.Account, error) {
	stored, err := readAccounts(tx)
	accounts := map[string]*ledger.Account{}
	for _, t := range tasks {
		if err == nil && accounts[t.Account] == nil {
			fresh := &ledger.Account{Name: t.Account, MaxActive: defaultMaxActive, Reserved: defaultReserved, RecentDays: defaultRecentDays}
			accounts[t.Account] = cmp.Or(stored[t.Account], fresh)
			err = r.store(tx, accounts[t.Account])
		}
	}
	return accounts, err
}

func (r Rules) store(tx ledger.Tx, account *ledger.Account) error {
	account.MaxActive = *cmp.Or(r.MaxActive, &account.MaxActive)
	account.Reserved = *cmp.Or(r.Reserved, &account.Reserved)
	account.RecentDays = *cmp.Or(r.RecentDays, &account.RecentDays)
	switch {
	case account.MaxActive < 1 || account.Reserved < 0 || account.RecentDays < 1 || account.RecentDays > maxRecentDays:
		return probes.BadInput("--max-active must be at least 1, --reserved at least 0, and --recent-days from 1 to %d", maxRecentDays)
	case account.Reserved > account.MaxActive:
		return probes.BadInput("%q would reserve %d of only %d slots: lower --reserved", account.Name, account.Reserved, account.MaxActive)
	}
	return tx.SetAccount(*account)
}

// admit takes a slot for t, or says why there is none. A model whose age is unknown does not count as recent.
func admit(account *ledger.Account, t Task, model models.Info, now time.Time) *Refusal {
	recent := !model.Created.IsZero() && now.Sub(model.Created) <= time.Duration(account.RecentDays)*24*time.Hour
	limit, rule := account.MaxActive, "account_limit"
	why := fmt.Sprintf("%q has %d active tasks, and its limit is %d", account.Name, account.Active, limit)
	if !recent {
		limit -= account.Reserved
	}
	if account.Active < limit {
		account.Active++
		return nil
	}
	if account.Active < account.MaxActive {
		age := "this one's age is unknown"
		if !model.Created.IsZero() {
			age = "this one is from " + model.Created.Format(time.DateOnly)
		}
		rule = "reserved_for_recent_models"
		why = fmt.Sprintf("the last %d of %q's %d slots are for models at most %d days old, and %s",
			account.Reserved, account.Name, account.MaxActive, account.RecentDays, age)
	}
	if limit == 0 {
		return &Refusal{t, rule, why + "; try again with a lower --reserved"}
	}
	toEnd := account.Active - limit + 1
	why += fmt.Sprintf("; try again when %d of its tasks have ended", toEnd)
	if account.MeanDuration > 0 {
		why += fmt.Sprintf(", which takes one runner about %s", (account.MeanDuration * time.Duration(toEnd)).Round(time.Second))
	}
	return &Refusal{t, rule, why}
}
