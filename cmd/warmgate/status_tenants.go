package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/warmgate/warmgate/internal/admin"
)

const (
	tenantsShown = 20
	// tenantWidth keeps one long name, which a header can give, from widening every row.
	tenantWidth = 40
)

// printTenants shows the first of the tenants, which are the busiest.
func printTenants(out io.Writer, tenants []admin.Tenant) {
	if len(tenants) == 0 {
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nTENANT\tPRIORITY\tWEIGHT\tCACHE\tIN FLIGHT\tWAITING\tREQUESTS\tLIMITED\tSHED\tPROMPT\tCACHED\tOUTPUT\tLIMITS")
	for _, t := range tenants[:min(len(tenants), tenantsShown)] {
		if name := []rune(t.Name); len(name) > tenantWidth {
			t.Name = string(name[:tenantWidth]) + "..."
		}
		fmt.Fprintf(table, "%s\t%s\t%g\t%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%s\n",
			cell(t.Name), cell(t.Priority), t.Weight, cell(t.Cache), t.InFlight, t.Waiting,
			t.Requests, t.Limited, t.Shed, t.PromptTokens, t.CachedTokens, t.CompletionTokens, cell(describeLimits(t)))
	}
	_ = table.Flush() // The caller checks its writer.
	if len(tenants) > tenantsShown {
		fmt.Fprintf(out, "These are the busiest %d of %d tenants. --json lists all.\n", tenantsShown, len(tenants))
	}
}

func describeLimits(t admin.Tenant) string {
	var limits []string
	add := func(name string, l *admin.Limit) {
		if l != nil {
			limits = append(limits, fmt.Sprintf("%s %d/%d", name, l.Used, l.Limit))
		}
	}
	add("rpm", t.RPM)
	add("tpm", t.TPM)
	add("max-in-flight", t.MaxInFlight)
	if len(t.Models) > 0 {
		limits = append(limits, "models "+strings.Join(t.Models, "|"))
	}
	if len(t.Unserved) > 0 {
		limits = append(limits, "no replica serves "+strings.Join(t.Unserved, "|"))
	}
	return strings.Join(limits, ", ")
}
