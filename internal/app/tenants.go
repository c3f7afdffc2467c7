package app

import (
	"cmp"
	"slices"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/routing/tenant"
)

// tenants lists those that a rule names or that have sent requests, the busiest first.
func (r *Router) tenants() []admin.Tenant {
	all := []admin.Tenant{}
	if !r.routing.CountsTenants() {
		return all
	}
	roster, totals := r.routing.Tenants(), r.metrics.TenantTotals()
	inFlight, waiting := r.routing.InFlightByTenant(), r.routing.QueuedByTenant()
	names := map[string]bool{}
	addKeys(names, roster.Rules)
	delete(names, tenant.Default)
	addKeys(names, totals)
	addKeys(names, inFlight)
	addKeys(names, waiting)
	for name := range names {
		rules := roster.For(name)
		requests, tokens, open := r.routing.TenantUse(name)
		all = append(all, admin.Tenant{
			Name: name, Priority: rules.Priority.String(), Weight: rules.Weight, Cache: rules.Cache, Models: append([]string{}, rules.Models...),
			Unserved: slices.DeleteFunc(append([]string{}, rules.Models...), r.routing.Serves),
			RPM:      limit(rules.RPM, requests), TPM: limit(rules.TPM, tokens), MaxInFlight: limit(rules.MaxInFlight, open),
			InFlight: inFlight[name], Waiting: waiting[name], TenantTotals: totals[name],
		})
	}
	slices.SortFunc(all, func(a, b admin.Tenant) int {
		return cmp.Or(
			cmp.Compare(b.InFlight+b.Waiting, a.InFlight+a.Waiting),
			cmp.Compare(b.PromptTokens+b.CompletionTokens, a.PromptTokens+a.CompletionTokens),
			cmp.Compare(a.Name, b.Name))
	})
	return all
}

func addKeys[V any](set map[string]bool, from map[string]V) {
	for key := range from {
		set[key] = true
	}
}

func limit(most, used int) *admin.Limit {
	if most == 0 {
		return nil
	}
	return &admin.Limit{Limit: most, Used: used}
}
