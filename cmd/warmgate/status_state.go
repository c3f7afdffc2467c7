package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/human"
)

func printRemoved(out io.Writer, removed []fleet.Removed) {
	if len(removed) == 0 {
		return
	}
	var names []string
	for _, replica := range removed {
		names = append(names, human.Printable(replica.Name))
	}
	fmt.Fprintf(out, "\nListed, but removed by an operator: %s\n  To bring one back: POST /api/v1/replicas/NAME/restore\n", strings.Join(names, ", "))
}

func printStateError(out io.Writer, cause string) {
	if cause != "" {
		fmt.Fprintf(out, "\nState is not being saved: %s\n  A restart would lose changes to replicas, and stored responses\n", human.Printable(cause))
	}
}
