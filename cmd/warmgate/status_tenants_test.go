package main

import (
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/admin"
)

func TestStatusShowsTheBusiestTenants(t *testing.T) {
	tenants := make([]admin.Tenant, 10_000)
	tenants[0] = admin.Tenant{
		Name: "batch", Priority: "low", Weight: 0.5, Cache: "lab", Models: []string{"a", "b"}, TPM: &admin.Limit{Limit: 900, Used: 70},
		InFlight: 1, Waiting: 2, Requests: 3, Limited: 4, Shed: 5, PromptTokens: 6, CachedTokens: 7, CompletionTokens: 8,
	}
	tenants[1].Name = "\x1b" + strings.Repeat("x", 250)
	var out strings.Builder
	printTenants(&out, tenants)
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	if got := strings.Join(strings.Fields(lines[1]), " "); got != "batch low 0.5 lab 1 2 3 4 5 6 7 8 tpm 70/900, models a|b" {
		t.Errorf("got %q", got)
	}
	if len(lines) != tenantsShown+2 || len(lines[0]) > 160 || strings.Contains(out.String(), "\x1b") || !strings.Contains(out.String(), "20 of 10000 tenants") {
		t.Errorf("got %s", out.String())
	}
}
