package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/printable"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/queue"
)

const refusalsShown = 10

func queueAddCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "add FILE", Short: "Add a plan's cases, or a list of models as text, CSV or JSONL", Args: cobra.MaximumNArgs(1)}
	flags, options := cmd.Flags(), queue.AddOptions{Defaults: map[string]string{}}
	flags.StringVar(&options.Plan, "plan", "", "a plan `FILE`; one that ends in .yaml needs no flag")
	for _, column := range [][2]string{
		{"account", "`NAME` of the tasks' owner (default \"default\")"},
		{"gpu-type", "`NAME` of the GPU to run on (default this host's)"},
		{"task-type", "`NAME` of what the models do (default \"text-generation\")"},
		{"probe", "`WORD`: qualify (the default), ready or context"},
		{"framework", "`NAME` of an engine in the runner's plan (default any)"},
		{"topology", "`SHAPE`, such as 2 or 2P1D (default 2 for qualify, else 1)"},
		{"tensor-parallel", "`N` GPUs for each worker (default 1)"},
	} {
		flags.Func(column[0], column[1], func(value string) error {
			options.Defaults[column[0]] = value
			return nil
		})
	}
	mostActive := flags.Int("max-active", 100, "from now on, the most tasks of these accounts that wait or run")
	reserved := flags.Int("reserved", 5, "from now on, how many of those are kept for recent models")
	recentDays := flags.Int("recent-days", 7, "from now on, the age up to which a model is recent")
	given := func(name string, value *int) *int {
		if flags.Changed(name) {
			return value
		}
		return nil
	}
	onQueue(cmd, func(f *queueFlags, q *queue.Queue, args []string) error {
		switch {
		case len(args) == 1 == (options.Plan != ""):
			return probes.BadInput("give one file: a list of models, or a plan")
		case len(args) == 1 && slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(args[0]))):
			options.Plan = args[0]
		case len(args) == 1:
			options.List = args[0]
		}
		options.Rules = queue.Rules{MostActive: given("max-active", mostActive), Reserved: given("reserved", reserved), RecentDays: given("recent-days", recentDays)}
		added, err := q.Add(cmd.Context(), options)
		if err == nil {
			err = f.print(added, func() { printAdded(cmd, added) })
		}
		if err == nil && len(added.Refused) > 0 {
			return exitError(3)
		}
		return err
	})
	return cmd
}

func printAdded(cmd *cobra.Command, added queue.Added) {
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "%d added, %d already there, %d refused\n", len(added.Added), len(added.Known), len(added.Refused))
	for _, r := range added.Refused[:min(len(added.Refused), refusalsShown)] {
		fmt.Fprintf(out, "  %s: %s\n", printable.String(r.Task.Model), printable.String(r.Reason))
	}
	if more := len(added.Refused) - refusalsShown; more > 0 {
		fmt.Fprintf(out, "  and %d more; --json lists all\n", more)
	}
}
