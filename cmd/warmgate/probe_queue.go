package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/queue"
)

func queueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queue",
		Short: "Queue trials of models, and spend no GPU time on those known to fail",
		Example: `  warmgate probe queue add models.csv --gpu-type h100 --framework vllm
  warmgate probe queue prune --dry-run
  warmgate probe queue run --plan host.yaml`,
	}
	cmd.AddCommand(queueAddCommand(), queueListCommand(), queueRunCommand(), queuePruneCommand(), queueDeferCommand(), queueRetryCommand(), queueBlocksCommand())
	return groupOf(cmd)
}

// queueFlags are those that every command of the queue takes.
type queueFlags struct {
	*cobra.Command
	setup probes.Setup
	json  bool
}

// withQueue makes cmd open the queue, call run and close the queue.
func withQueue(cmd *cobra.Command, run func(*queueFlags, *queue.Queue, []string) error) *queueFlags {
	f := &queueFlags{Command: cmd}
	bindLedger(cmd, &f.setup.Ledger)
	bindJSON(cmd, &f.json)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if f.setup.Config, err = engineSettingsFromEnv(); err != nil {
			return err
		}
		f.setup.Version = buildVersion()
		f.setup.Progress = cmd.ErrOrStderr()
		q, err := queue.Open(f.setup)
		if err != nil {
			return err
		}
		return errors.Join(run(f, q, args), q.Close())
	}
	return f
}

// print shows value as JSON if that was asked for, and otherwise calls plain.
func (f *queueFlags) print(value any, plain func()) error {
	if !f.json {
		plain()
		return nil
	}
	err := json.MarshalWrite(f.OutOrStdout(), value, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	fmt.Fprintln(f.OutOrStdout())
	return err
}

func parseIDs(args []string) (ids []int64, err error) {
	for _, arg := range args {
		id, err := strconv.ParseInt(arg, 10, 64)
		if err != nil {
			return nil, probes.BadInput("%q is not an id", arg)
		}
		ids = append(ids, id)
	}
	return ids, nil
}
