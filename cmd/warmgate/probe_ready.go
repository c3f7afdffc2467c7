package main

import (
	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/result"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/ready"
)

func readyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ready",
		Short: "Wait for replicas, make each generate, and compare their settings",
		Example: `  warmgate probe ready --backend http://gpu1:8000 --backend http://gpu2:8000
  warmgate probe ready --plan plan.yaml --replicas 8`,
		Args: cobra.NoArgs,
	}
	flags := bindProbe(cmd)
	flags.awaitsPods = true
	replicas := cmd.Flags().Uint16("replicas", 0, "how many attached replicas must be ready (default all), or how many converged ones to launch")
	runProbe(flags, func(setup probes.Setup) (*result.Readiness, error) {
		return ready.Run(cmd.Context(), setup, ready.Options{Replicas: int(*replicas)})
	})
	return cmd
}
