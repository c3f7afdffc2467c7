package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/probes/queue"
	"github.com/warmgate/warmgate/probes/result"
)

func queueListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the tasks", Args: cobra.NoArgs}
	var (
		account string
		states  []string
	)
	define(cmd, []flag{
		{"account", setting.Name(&account), "", "only the tasks of this owner"},
		{"state", setting.Words(&states, "waiting", "running", "done", "cancelled", "deferred"), "", "only those in these states"},
	})
	withQueue(cmd, func(f *queueFlags, q *queue.Queue, _ []string) error {
		tasks, err := q.Tasks(account, states...)
		if err != nil {
			return err
		}
		return f.print(tasks, func() { printTasks(cmd.OutOrStdout(), tasks, "No tasks.") })
	})
	return cmd
}

func queueRunCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "run", Short: "Run the tasks that this host can serve, until none is left", Args: cobra.NoArgs}
	var options queue.RunOptions
	f := withQueue(cmd, func(f *queueFlags, q *queue.Queue, _ []string) error {
		defer surviveHangup(cmd)()
		ended, err := q.Run(cmd.Context(), options)
		if err == nil || len(ended) > 0 {
			err = errors.Join(err, f.print(ended, func() { printTasks(cmd.OutOrStdout(), ended, "No task ran to its end.") }))
		}
		if err != nil {
			return err
		}
		outcomes := []result.Outcome{result.Pass} // With nothing to do, all is well.
		for _, t := range ended {
			outcomes = append(outcomes, result.OutcomeOf(t.Status))
		}
		if cmd.Context().Err() != nil {
			outcomes = append(outcomes, result.Partial)
		}
		return exitFor(result.Overall(outcomes...))
	})
	define(cmd, []flag{
		{"plan", setting.File(&f.setup.Plan), "", "launch the engines of this YAML plan"},
		{"gpu-type", setting.Name(&options.GPUType), "the plan's, else NVML's", "this host's GPUs"},
		{"limit", setting.Count(&options.Limit), "", "stop after this many tasks"},
	})
	bindCatalog(cmd, &options.Catalog)
	bindRun(cmd, &f.setup)
	return cmd
}

func queueDeferCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "defer ID...", Short: "Put tasks off until you retry them", Args: operands}
	reason := "no reason given"
	define(cmd, []flag{{"reason", setting.Text(&reason), "", "why, for the record"}})
	return withIDs(cmd, "deferred", func(q *queue.Queue, ids []int64) error { return q.Defer(reason, ids...) })
}

func queueRetryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "retry ID...", Short: "Return ended or deferred tasks to the queue", Args: operands}
	return withIDs(cmd, "waiting", func(q *queue.Queue, ids []int64) error { return q.Retry(cmd.Context(), ids...) })
}

// withIDs makes cmd apply change to the ids in its arguments, to all of them or none.
func withIDs(cmd *cobra.Command, outcome string, change func(*queue.Queue, []int64) error) *cobra.Command {
	withQueue(cmd, func(f *queueFlags, q *queue.Queue, args []string) error {
		ids, err := parseIDs(args)
		if err == nil {
			err = change(q, ids)
		}
		if err != nil {
			return err
		}
		return f.print(map[string][]int64{outcome: ids}, func() { fmt.Fprintln(cmd.OutOrStdout(), len(ids), outcome) })
	})
	return cmd
}

func printTasks(out io.Writer, tasks []queue.Task, none string) {
	if len(tasks) == 0 {
		fmt.Fprintln(out, none)
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tACCOUNT\tMODEL\tGPU\tFRAMEWORK\tPROBE\tTOPOLOGY\tSTATE\tSTATUS\tREASON OR RESULTS")
	for _, t := range tasks {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", t.ID, cell(t.Account), cell(t.Model), cell(t.GPUType), cell(cmp.Or(t.Framework, "any")),
			cell(t.Probe), cell(t.Shape), cell(string(t.State)), cell(t.Status), cell(cmp.Or(t.Reason, t.Folder)))
	}
	_ = table.Flush() // A closed pipe is the reader's choice.
}
