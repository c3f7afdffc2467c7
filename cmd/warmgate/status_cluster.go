package main

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/human"
)

func printCluster(out io.Writer, cluster *admin.Cluster) {
	if cluster == nil {
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nROUTER\tSTATE\tIN FLIGHT\tADDRESS\tVERSION\tNOTE")
	for i, m := range cluster.Members {
		inFlight := ""
		if m.State == admin.Alive {
			inFlight = fmt.Sprint(m.InFlight)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", cell(m.Name), cell(m.State), cell(inFlight), cell(m.Address), cell(m.Version), cell(memberNote(m, i == 0)))
	}
	_ = table.Flush() // The caller checks its writer.
	if cluster.JoinError != "" {
		fmt.Fprintln(out, "\nCannot join a router:", human.Printable(cluster.JoinError))
	}
}

func memberNote(m admin.Member, self bool) string {
	switch {
	case self:
		return "this router"
	case m.State == admin.Alive && !m.Hears:
		return "this router's reports do not reach it; check its address"
	case m.State == admin.Alive && !m.InSync:
		return "its added and drained replicas differ"
	case m.State == admin.Alive:
		return ""
	case m.Heard == nil:
		return "no report has come from it"
	default:
		return "last heard at " + m.Heard.Local().Format(time.TimeOnly)
	}
}
