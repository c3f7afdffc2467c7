package main

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/human"
)

func printCluster(out io.Writer, status *cluster.Status) {
	if status == nil {
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nROUTER\tSTATE\tIN FLIGHT\tADDRESS\tVERSION\tNOTE")
	for i, m := range status.Members {
		inFlight := ""
		if m.State == cluster.Alive {
			inFlight = fmt.Sprint(m.InFlight)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", cell(m.Name), cell(m.State), cell(inFlight), cell(m.Address), cell(m.Version), cell(memberNote(m, i == 0)))
	}
	_ = table.Flush() // The caller checks its writer.
	if status.JoinError != "" {
		fmt.Fprintln(out, "\nCannot join a router:", human.Printable(status.JoinError))
	}
}

func memberNote(m cluster.Member, self bool) string {
	switch {
	case self:
		return "this router"
	case m.State == cluster.Alive && !m.Hears:
		return "this router's reports do not reach it; check its address"
	case m.State == cluster.Alive && !m.InSync:
		return "its added and drained replicas differ"
	case m.State == cluster.Alive:
		return ""
	case m.Heard == nil:
		return "no report has come from it"
	default:
		return "last heard at " + m.Heard.Local().Format(time.TimeOnly)
	}
}
