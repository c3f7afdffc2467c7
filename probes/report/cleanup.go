package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/probes/report/internal/layout"
	"github.com/warmgate/warmgate/probes/result"
)

// tasksShown keeps a page of 100,000 tasks readable. The JSON and CSV have them all.
const tasksShown = 500

func describeCleanup(d *layout.Document, c *result.Cleanup) {
	d.Title, d.Source = "Queue clean-up", source(c.Schema, c.Warmgate, c.Written)
	title, done := "Cancelled", fmt.Sprintf("%d cancelled", c.CancelledCount)
	if c.DryRun {
		title, done = "Would be cancelled", fmt.Sprintf("%d would be cancelled; this was a dry run", c.CandidateCount)
	}
	d.Summary = fmt.Sprintf("%s on %s, %s: %s.", plural(c.ActiveScanned, "active task"), plural(c.Accounts, "account"), plural(c.UniqueModels, "model"), done)
	spared, memory := c.ArchitectureSkipped, c.MemorySkipped
	if counted := spared.Total() + c.IncompatibleCount; counted != c.ActiveScanned {
		d.Warnings = append(d.Warnings, fmt.Sprintf("It accounts for %d tasks, but scanned %d.", counted, c.ActiveScanned))
	}
	if n := len(c.ListingErrors) + len(c.StopErrors); n > 0 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("%d errors kept tasks from being listed or cancelled.", n))
	}
	d.Tests = append(d.Tests, layout.Test{Name: "every task is accounted for", Outcome: d.Outcome, Message: d.Summary})

	d.Add("By architecture", countTable(
		count{"no block", spared.NoMatchingBlock}, count{"architecture unknown, so kept", spared.ArchitectureUnknown},
		count{"partly blocked, so kept", spared.PartiallyBlocked}, count{"any framework, and no catalog for its GPU", spared.CatalogUnknown},
		count{"blocked, but running", spared.RunningProtected},
		count{"submitted in another or an unknown context", spared.SubmissionContextDiffers + spared.SubmissionContextUnknown},
		count{"blocked", c.IncompatibleCount},
	), layout.Note(fmt.Sprintf("%d blocks were in force. %d of these tasks name no framework.", c.BlockCount, spared.FrameworkOpen)))
	if c.ArchitectureOnly {
		d.Add("By memory and catalog", layout.Note("Not checked."))
	} else {
		d.Add("By memory", countTable(
			count{"fits", memory.Fits}, count{"the GPU's memory is unknown, so kept", memory.CapacityUnknown},
			count{"the model's size is unknown, so kept", memory.SizeUnknown}, count{"too large, but running", memory.RunningProtected},
			count{"certain to run out", c.OOMCount},
		))
		d.Add("By catalog", countTable(count{"framework not allowed", c.NotAllowedCount}))
	}
	d.Add("Checked again, and spared", countTable(count{"no longer waiting", c.NoLongerActiveCount}, count{"no longer meets a rule", c.NoLongerAppliesCount}))

	tasks := prunedTasks(c)
	table := layout.Table{Head: []string{"Task", "Model", "GPU", "Framework", "Why"}}
	for _, t := range tasks[:min(len(tasks), tasksShown)] {
		table.Add(layout.Plain(strconv.FormatInt(t.TaskID, 10), t.ModelID, t.GPUType, cmp.Or(t.Framework, "any"), cmp.Or(t.Detail, join(": ", t.Reason, t.Signature)))...)
	}
	d.Add(title, table, layout.List(andMore(nil, len(tasks)-tasksShown)))

	var failed []string
	for _, errs := range []map[string]string{c.ConfigErrors, c.SizeErrors} {
		for _, model := range slices.Sorted(maps.Keys(errs)) {
			failed = append(failed, model+": "+errs[model])
		}
	}
	const failuresShown = 20
	d.Add("Look-ups that failed", layout.List(andMore(failed[:min(len(failed), failuresShown)], len(failed)-failuresShown)))
}

func andMore(shown []string, more int) []string {
	if more > 0 {
		return append(slices.Clip(shown), fmt.Sprintf("and %d more, in the JSON", more))
	}
	return shown
}

type count struct {
	name string
	n    int
}

func countTable(counts ...count) layout.Table {
	table := layout.Table{Head: []string{"Tasks", ""}, Numbers: layout.Columns{To: 1}}
	for _, c := range counts {
		if c.n != 0 {
			table.Add(layout.Plain(strconv.Itoa(c.n), c.name)...)
		}
	}
	return table
}

// prunedTasks are those that were cancelled or, in a dry run, would have been.
func prunedTasks(c *result.Cleanup) []result.PrunedTask {
	if !c.DryRun {
		return c.CancelledTasks
	}
	tasks := slices.Concat(c.IncompatibleTasks, c.OOMTasks, c.NotAllowedTasks, c.OldOverflowTasks)
	slices.SortStableFunc(tasks, func(a, b result.PrunedTask) int { return cmp.Compare(a.TaskID, b.TaskID) })
	return slices.CompactFunc(tasks, func(a, b result.PrunedTask) bool { return a.TaskID == b.TaskID })
}

func prunedFields(c *result.Cleanup) func(result.PrunedTask) []field {
	return func(t result.PrunedTask) []field {
		return []field{
			{"task_id", t.TaskID},
			{"account_index", t.AccountIndex},
			{"model", t.ModelID},
			{"gpu_type", t.GPUType},
			{"framework", t.Framework},
			{"task_type", t.TaskType},
			{"reasons", cmp.Or(strings.Join(t.Reasons, " "), t.Reason)},
			{"signature", t.Signature},
			{"detail", t.Detail},
			{"dry_run", c.DryRun},
		}
	}
}
