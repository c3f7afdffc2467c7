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
	local := "http://" + config.Default().AdminListen
	url := cmp.Or(os.Getenv("WARMGATE_ADMIN"), local)
	define(cmd, []flag{{"admin", text(&url, "URL"), local, "the router's admin listener (or set WARMGATE_ADMIN)"}})
	return func() (*admin.Client, error) {
		token, err := config.AdminToken(os.Environ())
		if err != nil {
			return nil, usageError(err)
		}
		client, err := admin.NewClient(url, token)
		if err != nil {
			return nil, usageError(err)
		}
		return client, nil
	}
}
