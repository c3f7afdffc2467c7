package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/internal/human"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/queue"
)

const refusalsShown = 10

func queueAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add FILE",
		Short: "Add a plan's cases, or a list of models as text, CSV or JSONL",
		Args:  cobra.MatchAll(cobra.MaximumNArgs(1), noneEmpty),
	}
	options := queue.AddOptions{Defaults: map[string]string{}}
	// These flags are defaults for the list's columns. They are kept as written, and checked with each row.
	column := func(name, label, defaultText, usage string) flag {
		return flag{name, setting.Value{Label: label, Store: func(value string) error {
			options.Defaults[name] = value
			return nil
		}}, defaultText, usage}
	}
	maxActive := 100
	reserved := 5
	recentDays := 7
	define(cmd, []flag{
		{"plan", setting.File(&options.Plan), "", "add this plan's cases; a FILE that ends in .yaml or .yml needs no flag"},
		column("account", "NAME", "the account named default", "the tasks' owner"),
		column("gpu-type", "NAME", "this host's", "the GPU to run on"),
		column("task-type", "NAME", "text-generation", "what the models do"),
		column("probe", "WORD", "qualify", "the probe to run: qualify, ready, context"),
		column("framework", "NAME", "left open", "an engine of the runner's plan"),
		column("topology", "SHAPE", "2 for qualify, else 1", "the workers, such as 2 or 2P1D"),
		column("tensor-parallel", "N", "1", "GPUs for each worker"),
		{"max-active", setting.Count(&maxActive), "", "from now on, the most tasks of these accounts that wait or run"},
		{"reserved", setting.CountFrom(&reserved, 0), "", "from now on, how many of those are kept for recent models"},
		{"recent-days", setting.Count(&recentDays), "", "from now on, the age up to which a model is recent"},
	})
	given := func(name string, value *int) *int {
		if cmd.Flags().Changed(name) {
			return value
		}
		return nil
	}
	withQueue(cmd, func(f *queueFlags, q *queue.Queue, args []string) error {
		hasFile, hasPlan := len(args) == 1, options.Plan != ""
		switch {
		case hasFile == hasPlan:
			return probes.BadInput("give one file: a list of models, or a plan")
		case hasFile && slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(args[0]))):
			options.Plan = args[0]
		case hasFile:
			options.List = args[0]
		}
		options.Rules = queue.Rules{MaxActive: given("max-active", &maxActive), Reserved: given("reserved", &reserved), RecentDays: given("recent-days", &recentDays)}
		added, err := q.Add(cmd.Context(), options)
		if err == nil {
			err = f.print(added, func() { printAdded(cmd, added) })
		}
		if err == nil && len(added.Refused) > 0 {
			return errCouldNotTell
		}
		return err
	})
	return cmd
}

func printAdded(cmd *cobra.Command, added queue.Added) {
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "%d added, %d already there, %d refused\n", len(added.Added), len(added.Known), len(added.Refused))
	for _, r := range added.Refused[:min(len(added.Refused), refusalsShown)] {
		fmt.Fprintf(out, "  %s: %s\n", human.Printable(r.Task.Model), human.Printable(r.Reason))
	}
	if more := len(added.Refused) - refusalsShown; more > 0 {
		fmt.Fprintf(out, "  and %d more; --json lists all\n", more)
	}
}
