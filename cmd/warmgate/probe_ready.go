package main

import (
	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/ready"
	"github.com/warmgate/warmgate/probes/result"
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
	flags.includeUnready = true
	var options ready.Options
	define(cmd, []flag{{"replicas", setting.Count(&options.Replicas), "all of them", "attached replicas that must be ready, or converged ones to launch"}})
	runProbe(flags, func(setup probes.Setup) (*result.Readiness, error) {
		return ready.Run(cmd.Context(), setup, options)
	})
	return cmd
}
