package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/config"
)

// adminFlag adds --admin to cmd, and returns the function that makes a client from it.
func adminFlag(cmd *cobra.Command) func() (*admin.Client, error) {
	fallback := cmp.Or(os.Getenv("WARMGATE_ADMIN"), "http://"+config.Default().AdminListen)
	address := cmd.Flags().String("admin", fallback, "`URL` of the router's admin listener (WARMGATE_ADMIN)")
	return func() (*admin.Client, error) {
		token, err := config.AdminToken(os.Environ())
		if err != nil {
			return nil, usageError(err)
		}
		client, err := admin.NewClient(*address, token)
		if err != nil {
			return nil, usageError(err)
		}
		return client, nil
	}
}
