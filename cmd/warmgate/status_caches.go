package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/warmgate/warmgate/internal/human"
	"github.com/warmgate/warmgate/routing"
)

const heldShown = 5

// printCaches says how well each model's sessions fit its caches, and who waits. A model with no sessions is left out.
func printCaches(out io.Writer, caches []routing.Pressure) {
	for _, p := range caches {
		if p.Sessions+p.Held == 0 {
			continue
		}
		fmt.Fprintf(out, "\nSessions of %s: %d live, which need %.0f%% of the caches, or %.1f replicas of the present %d; this router holds %d\n",
			human.Printable(p.Model), p.Sessions, 100*p.Share(), p.ReplicasNeeded(), p.Replicas, p.Held)
		if p.Held == 0 {
			continue
		}
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "HELD LONGEST\tTENANT\tTOKENS\tFOR")
		for _, held := range p.Longest[:min(len(p.Longest), heldShown)] {
			fmt.Fprintf(table, "%s\t%s\t%d\t%.0f s\n", cell(held.ID), cell(held.Tenant), held.Tokens, held.HeldMS/1000)
		}
		_ = table.Flush() // The caller checks its writer.
	}
}
