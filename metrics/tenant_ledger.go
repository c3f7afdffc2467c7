package metrics

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/warmgate/warmgate/routing/tenant"
)

// This file decides which tenants have a label of their own. Its methods are called under tenants.mu.

const (
	// With more than maxNamed rules, a rule gives no label. Ten thousand would be a quarter of a million series.
	maxNamed = 1000
	// maxUnnamed bounds the labels of tenants that no rule names. The rest of those share otherTenants.
	maxUnnamed   = 100
	otherTenants = "(other)"
	// noTenant stands for the empty name, which a request without a key or a tenant header has.
	noTenant = "(none)"
	// maxAccounts bounds the tenants whose use is remembered, beside those that have a label.
	maxAccounts = 20_000

	// Each review passes at most maxSwaps labels on, since Prometheus keeps every series that it has seen.
	reviewInterval = time.Minute
	maxSwaps       = 5
	// keptUse is what a review leaves of a tenant's recent use, which so halves in about half an hour.
	keptUse = 0.977
	// requestUse is what a request weighs beside its tokens, so that a tenant whose requests are all refused shows too.
	requestUse = 100
)

// TenantTotals is what a tenant has used of one router.
type TenantTotals struct {
	Requests int64 `json:"requests"`
	// Limited and Shed count the requests that were refused by the tenant's own limits, and for want of room.
	Limited          int64 `json:"limited"`
	Shed             int64 `json:"shed"`
	PromptTokens     int64 `json:"prompt_tokens"`
	CachedTokens     int64 `json:"cached_tokens"`
	CompletionTokens int64 `json:"completion_tokens"`
}

// account is what is known of one tenant.
type account struct {
	TenantTotals
	name   string
	recent float64       // its use, of which each review forgets a little
	series *tenantSeries // nil unless it has a label
}

// tenantLabel returns the label that a tenant would have, which also names its account.
func tenantLabel(name string) string { return cmp.Or(strings.ToValidUTF8(name, "\uFFFD"), noTenant) }

func isNamed(roster *tenant.Roster, name string) bool {
	if len(roster.Rules) > maxNamed {
		return false
	}
	_, named := roster.Rules[name]
	return named
}

// open returns a tenant's account, with a label if it is due one. A tenant for which there is no room gets the shared account.
func (t *tenants) open(name string, roster *tenant.Roster) *account {
	label := tenantLabel(name)
	a := t.accounts[label]
	if a != nil && a.series != nil {
		return a
	}
	named := isNamed(roster, name)
	if a == nil {
		if label == otherTenants || !named && len(t.accounts)-len(t.labelled) >= maxAccounts {
			return &t.other
		}
		a = &account{name: strings.Clone(label)}
		t.accounts[a.name] = a
	}
	switch {
	case named:
		t.label(a)
	case t.unnamed < maxUnnamed:
		t.label(a)
		t.unnamed++
	}
	return a
}

func (t *tenants) label(a *account) {
	a.series = newTenantSeries(a.name)
	t.labelled[a] = true
}

func (t *tenants) unlabel(a *account) {
	t.deleteSeries(a.series)
	a.series = nil
	delete(t.labelled, a)
}

// review gives the labels of the quietest unnamed tenants to any that use over twice as much, and makes room for new accounts.
func (t *tenants) review(roster *tenant.Roster) {
	byUse := func(a, b *account) int { return cmp.Compare(a.recent, b.recent) }
	var holders []*account
	for a := range t.labelled {
		if !isNamed(roster, a.name) {
			holders = append(holders, a)
		}
	}
	slices.SortFunc(holders, byUse)
	for len(holders) > maxUnnamed { // A reload has removed their rules.
		t.unlabel(holders[0])
		holders = holders[1:]
	}
	t.unnamed = len(holders)

	var busiest []*account // of those without a label, the busiest first
	var total float64
	for _, a := range t.accounts {
		a.recent *= keptUse
		if a.series != nil {
			continue
		}
		total += a.recent
		place, _ := slices.BinarySearchFunc(busiest, a, func(a, b *account) int { return byUse(b, a) })
		if place < maxSwaps {
			busiest = slices.Insert(busiest[:min(len(busiest), maxSwaps-1)], place, a)
		}
	}
	for i, a := range busiest[:min(len(busiest), len(holders))] {
		if t.unnamed == maxUnnamed && a.recent > 2*holders[i].recent {
			t.unlabel(holders[i])
			t.label(a)
		}
	}
	if unlabelled := len(t.accounts) - len(t.labelled); unlabelled >= maxAccounts {
		for name, a := range t.accounts {
			if a.series == nil && a.recent < 2*total/float64(unlabelled) { // That is at least half of them.
				delete(t.accounts, name)
			}
		}
	}
}
