package queue

import (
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

// accounts keeps count of the tasks admitted within one transaction.
type accounts struct {
	tx           ledger.Tx
	rules        Rules
	byName       map[string]*ledger.Account
	rulesApplied map[string]bool
}

func readAccounts(tx ledger.Tx, rules Rules) (*accounts, error) {
	all, err := tx.Accounts()
	a := &accounts{tx, rules, map[string]*ledger.Account{}, map[string]bool{}}
	for i := range all {
		a.byName[all[i].Name] = &all[i]
	}
	return a, err
}

// open returns an account, creating it if need be. The first time, it applies the rules to it and stores it.
func (a *accounts) open(name string) (*ledger.Account, error) {
	account := a.byName[name]
	if account == nil {
		account = &ledger.Account{Name: name, MaxActive: defaultMaxActive, Reserved: defaultReserved, RecentDays: defaultRecentDays}
		a.byName[name] = account
	}
	if a.rulesApplied[name] {
		return account, nil
	}
	a.rulesApplied[name] = true
	for field, rule := range map[*int]*int{&account.MaxActive: a.rules.MaxActive, &account.Reserved: a.rules.Reserved, &account.RecentDays: a.rules.RecentDays} {
		if rule != nil {
			*field = *rule
		}
	}
	switch {
	case account.MaxActive < 1 || account.Reserved < 0 || account.RecentDays < 1 || account.RecentDays > maxRecentDays:
		return nil, probes.BadInput("--max-active must be at least 1, --reserved at least 0, and --recent-days from 1 to %d", maxRecentDays)
	case account.Reserved > account.MaxActive:
		return nil, probes.BadInput("%q would reserve %d of only %d slots: lower --reserved", name, account.Reserved, account.MaxActive)
	}
	return account, a.tx.SetAccount(*account)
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
