package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/config/setting"
)

// adminFlag adds --admin to cmd, and returns the function that makes a client from it.
func adminFlag(cmd *cobra.Command) func() (*admin.Client, error) {
	local := "http://" + config.Default().AdminListen
	url := cmp.Or(os.Getenv("WARMGATE_ADMIN"), local)
	define(cmd, []flag{{"admin", setting.Text(&url).WithLabel("URL"), local, "the router's admin listener (or set WARMGATE_ADMIN)"}})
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

// adminOperand checks the one argument of a command that sends it as a segment of an admin URL's path.
func adminOperand(cmd *cobra.Command, args []string) error {
	if err := operands(cmd, args); err != nil {
		return err
	}
	switch args[0] {
	case ".", "..", "/": // HTTP servers read these as the path's structure.
		return fmt.Errorf("%s cannot take %q: it is neither a name nor an id", cmd.Name(), args[0])
	}
	return nil
}
