package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/warmgate/warmgate/internal/fleet/discovery"
)

func printLookups(out io.Writer, lookups []discovery.Status) {
	if len(lookups) == 0 {
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nLOOK-UP\tSTATE\tREPLICAS\tPODS NOT READY\tREASON")
	for _, l := range lookups {
		state := "up"
		switch {
		case !l.Up && l.Replicas > 0:
			state = "down, keeping its last list"
		case !l.Up:
			state = "down"
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\n", cell(withRole(l.Lookup, string(l.Role))), state, l.Replicas, l.NotReady, cell(l.Reason))
	}
	_ = table.Flush() // The caller checks its writer.
}
