package main

import (
	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/result"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/maxcontext"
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
	for _, unused := range []string{"take-events", "prefill", "decode"} {
		cmd.Flags().Lookup(unused).Hidden = true
	}
	var options maxcontext.Options
	cmd.Flags().IntSliceVar(&options.MaxSeqs, "max-seqs", nil, "numbers of users at once, in place of the plan's; for attached replicas, 1 by default")
	cmd.Flags().BoolVar(&options.Disruptive, "disruptive", false, "accept that attached replicas may stall or crash")
	runProbe(flags, func(setup probes.Setup) (*result.Context, error) {
		return maxcontext.Run(cmd.Context(), setup, options)
	})
	return cmd
}
