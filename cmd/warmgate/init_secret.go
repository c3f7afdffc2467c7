package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/warmgate/warmgate/internal/chart"
	"github.com/warmgate/warmgate/internal/config/setting"
)

func initSecretCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:    "init-secret NAME",
		Short:  "Generate the admin token and cluster key that a Secret lacks; the Helm chart runs this in a pod",
		Hidden: true,
		Args:   operands,
	}
	secret := chart.Secret{Namespace: "default"}
	define(cmd, []flag{
		{"namespace", setting.Text(&secret.Namespace).WithLabel("NAME"), "", "the Secret's namespace"},
		{"from", setting.Text(&secret.From).WithLabel("NAME"), "", "another Secret, whose values are taken if it has them"},
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := rest.InClusterConfig()
		if err != nil {
			return usageError(err)
		}
		config.Timeout = 30 * time.Second
		secret.Name = args[0]
		changed, err := secret.Init(cmd.Context(), config)
		switch {
		case err != nil:
			return err
		case changed:
			fmt.Fprintf(cmd.OutOrStdout(), "%s is filled in\n", secret.Name)
		default:
			fmt.Fprintf(cmd.OutOrStdout(), "%s is unchanged\n", secret.Name)
		}
		return nil
	}
	return cmd
}
