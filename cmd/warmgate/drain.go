package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/printable"
)

func drainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "drain NAME",
		Short:   "Stop sending new requests to a replica",
		Example: "  warmgate drain gpu1:8000 --wait   # then restart the engine\n  warmgate drain gpu1:8000 --undo",
		Args:    cobra.ExactArgs(1),
	}
	newClient := adminFlag(cmd)
	wait := cmd.Flags().Bool("wait", false, "return once its last request, from any router, has ended")
	undo := cmd.Flags().Bool("undo", false, "send it requests again")
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if client, err := newClient(); err == nil && len(args) == 0 {
			status, _ := client.Status(cmd.Context()) // With no router there is nothing to offer.
			for _, replica := range status.Replicas {
				names = append(names, printable.String(replica.Name))
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *wait && *undo {
			return usageError(errors.New("--wait and --undo cannot go together"))
		}
		client, err := newClient()
		if err != nil {
			return err
		}
		name, out := args[0], cmd.OutOrStdout()
		replica, err := client.Drain(cmd.Context(), name, !*undo)
		if err != nil {
			return err
		}
		if !*wait {
			fmt.Fprintf(out, "%s is %s, with %d in flight\n", name, printable.String(string(replica.State)), replica.InFlight+replica.PeerInFlight)
			return nil
		}
		end, err := client.WaitIdle(cmd.Context(), name, func(d admin.Draining) {
			if fmt.Fprintf(out, "%s is draining, with %d in flight", name, d.InFlight); d.Unconfirmed != nil {
				fmt.Fprint(out, "; waiting to hear from ", printable.String(someOf(d.Unconfirmed)))
			}
			fmt.Fprintln(out)
		})
		if err != nil {
			return err
		}
		if end.Lost != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "warmgate: could not tell %s; a lost router that is only cut off may still send to %s\n", printable.String(someOf(end.Lost)), name)
		}
		if end.JoinError != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "warmgate: a router that this one cannot join may still send to %s: %s\n", name, printable.String(end.JoinError))
		}
		fmt.Fprintf(out, "%s is drained\n", name)
		return nil
	}
	return cmd
}
