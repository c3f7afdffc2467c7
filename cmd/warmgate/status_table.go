package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/fleet"
)

const modelsShown = 3

func printStatus(out io.Writer, status admin.Status) {
	ready := 0
	for _, r := range status.Replicas {
		if r.State == fleet.Ready {
			ready++
		}
	}
	fmt.Fprintf(out, "%d of %d replicas ready, routing %s, %d queued\n", ready, len(status.Replicas), printable(status.Routing), status.Queued)
	if !status.Ready {
		fmt.Fprintln(out, "Not ready:", printable(status.Reason))
	}
	if status.ConfigError != "" {
		fmt.Fprintln(out, "The last edit of the settings was refused:", printable(status.ConfigError))
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nREPLICA\tSTATE\tIN FLIGHT\tWEIGHT\tENGINE\tMODELS\tREASON")
	for _, r := range status.Replicas {
		fmt.Fprintf(table, "%s\t%s\t%d\t%g\t%s\t%s\t%s\n",
			cell(r.Name), cell(string(r.State)), r.InFlight, r.Weight, cell(engineName(r)), cell(modelNames(r.Models)), cell(r.Reason))
	}
	_ = table.Flush() // The caller checks its writer.
}

func engineName(r fleet.Status) string {
	if r.Simulated {
		return r.Engine + " (simulated)"
	}
	return strings.TrimSpace(r.Engine + " " + r.Version)
}

func modelNames(models []string) string {
	if len(models) > modelsShown {
		return fmt.Sprintf("%s and %d more", strings.Join(models[:modelsShown], ", "), len(models)-modelsShown)
	}
	return strings.Join(models, ", ")
}

func cell(text string) string { return cmp.Or(printable(text), "-") }

// printable keeps an engine's text from steering the terminal or breaking the table.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
