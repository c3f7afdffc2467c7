package main

import (
	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/maxcontext"
	"github.com/warmgate/warmgate/probes/result"
)

func contextCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "context",
		Short: "Find the longest context that is served, to one user and to several at once",
		Example: `  warmgate probe context --sim
  warmgate probe context --plan plan.yaml
  warmgate probe context --backend http://gpu1:8000 --max-seqs 1,8 --disruptive`,
		Args: cobra.NoArgs,
	}
	flags := bindProbe(cmd)
	flags.bindResume()
	hide(cmd, "take-events", "prefill", "decode")
	var options maxcontext.Options
	define(cmd, []flag{
		{"max-seqs", setting.List(&options.MaxSeqs, setting.Count), "the plan's; 1 for attached replicas", "numbers of users at once"},
		{"disruptive", setting.Switch(&options.Disruptive), "", "accept that attached replicas may stall or crash"},
	})
	runProbe(flags, func(setup probes.Setup) (*result.Context, error) {
		return maxcontext.Run(cmd.Context(), setup, options)
	})
	return cmd
}
