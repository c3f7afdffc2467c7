package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/compare"
	"github.com/warmgate/warmgate/probes/result"
)

func compareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare",
		Short: "Measure layouts on one workload, reject the wrong ones, and rank the rest",
		Example: `  warmgate probe compare --sim
  warmgate probe compare --plan campaign.yaml`,
		Args: cobra.NoArgs,
	}
	flags := bindLoadProbe(cmd)
	flags.bindResume()
	// A campaign launches its arms, one at a time.
	hide(cmd, "backend", "prefill", "decode", "kubeconfig", "model", "ready-timeout", "take-events", "jobs")
	runProbe(flags, func(setup probes.Setup) (*result.Campaign, error) {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		return compare.Run(cmd.Context(), setup, compare.Options{Guard: []string{self, "probe", "recover", "--guard"}})
	})
	return cmd
}

func recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Stop the engines that a killed probe left, and restore the service that it had stopped",
		Args:  cobra.NoArgs,
	}
	var setup probes.Setup
	bindLedger(cmd, &setup.Ledger)
	var guard bool
	define(cmd, []flag{{"guard", setting.Switch(&guard), "", "wait for the parent process to die first"}})
	hide(cmd, "guard")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		// The restored service is checked with the key and certificates that WARMGATE_* name.
		if setup.Config, err = engineSettingsFromEnv(); err != nil {
			return err
		}
		setup.Progress = cmd.ErrOrStderr()
		if guard {
			return compare.Guard(setup, cmd.InOrStdin())
		}
		if err := compare.Recover(setup); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "Nothing more to recover on this host.")
		return nil
	}
	return cmd
}
