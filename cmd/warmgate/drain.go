package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/internal/human"
)

// drainResult is what drain --json prints. Only --wait gives a verdict.
type drainResult struct {
	admin.Change
	*drainVerdict
}

type drainVerdict struct {
	Drained bool     `json:"drained"` // no router can still send to the replica
	Doubts  []string `json:"doubts"`  // why that is not certain
}

func drainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "drain NAME",
		Short:   "Stop sending new requests to a replica",
		Example: "  warmgate drain gpu1:8000 --move --wait   # then restart the engine\n  warmgate drain gpu1:8000 --undo",
		Args:    adminOperand,
	}
	newClient := adminFlag(cmd)
	var asJSON, move, wait, undo bool
	bindJSON(cmd, &asJSON)
	define(cmd, []flag{
		{"move", setting.Switch(&move), "", "also continue its streamed answers on other replicas; those that cannot move finish where they are"},
		{"wait", setting.Switch(&wait), "", "return once its last request, from any router, has ended; exit with 3 if a router cannot be asked"},
		{"undo", setting.Switch(&undo), "", "send it requests again, and move no more answers"},
	})
	exclusive(cmd, "wait", "undo")
	exclusive(cmd, "move", "undo")
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if client, err := newClient(); err == nil && len(args) == 0 {
			status, _ := client.Status(cmd.Context()) // With no router there is nothing to complete.
			for _, replica := range status.Replicas {
				names = append(names, human.Printable(replica.Name))
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := newClient()
		if err != nil {
			return err
		}
		var replica admin.Change
		if move {
			replica, err = client.Move(cmd.Context(), args[0])
		} else {
			replica, err = client.Drain(cmd.Context(), args[0], !undo)
		}
		if err != nil {
			return err
		}
		if replica.StateError != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), "warmgate: the router cannot save this change, so a restart would lose it:", human.Printable(replica.StateError))
		}
		if move && !replica.Moving {
			fmt.Fprintln(cmd.ErrOrStderr(), "warmgate: no answer will move, since the replica is a prefill or the router has --resumes 0")
		}
		var (
			doubts  []string
			verdict *drainVerdict
		)
		if wait {
			var end admin.Draining
			if end, doubts, err = awaitDrain(cmd, client, args[0]); err != nil {
				return err
			}
			replica.Moved, replica.Finished = end.Moved, end.Finished
			replica.InFlight, replica.Handoffs, replica.PeerInFlight, replica.PeerHandoffs = 0, 0, 0, 0
			verdict = &drainVerdict{Drained: doubts == nil, Doubts: append([]string{}, doubts...)}
		}
		out, moves := cmd.OutOrStdout(), ""
		if replica.Moving && wait {
			moves = movesSoFar(replica.Moved, replica.Finished)
		} else if replica.Moving {
			moves = "; its answers move elsewhere"
		}
		switch {
		case asJSON:
			err = json.NewEncoder(out).Encode(drainResult{replica, verdict})
		case doubts != nil:
			fmt.Fprintf(out, "%s is drained on the routers that answer%s\n", args[0], moves)
		case wait:
			fmt.Fprintf(out, "%s is drained%s\n", args[0], moves)
		default:
			fmt.Fprintf(out, "%s is %s, with %d in flight%s\n", args[0], human.Printable(string(replica.State)), replica.InFlight+replica.PeerInFlight, moves)
		}
		if err != nil || doubts == nil {
			return err
		}
		for _, doubt := range doubts {
			fmt.Fprintln(cmd.ErrOrStderr(), "warmgate:", human.Printable(doubt))
		}
		return errCouldNotTell
	}
	return cmd
}

func movesSoFar(moved, finished int) string {
	return fmt.Sprintf("; %d moved, %d finished in place", moved, finished)
}

// awaitDrain returns once nothing is in flight from the routers that answer. The doubts say which other
// routers may still send to the replica.
func awaitDrain(cmd *cobra.Command, client *admin.Client, replica string) (end admin.Draining, doubts []string, err error) {
	progress := cmd.ErrOrStderr()
	end, err = client.WaitIdle(cmd.Context(), replica, func(d admin.Draining) {
		fmt.Fprintf(progress, "%s is draining, with %d in flight", replica, d.InFlight)
		if d.Moving {
			fmt.Fprint(progress, movesSoFar(d.Moved, d.Finished))
		}
		if d.Unconfirmed != nil {
			fmt.Fprint(progress, "; waiting to hear from ", human.Printable(someOf(d.Unconfirmed)))
		}
		fmt.Fprintln(progress)
	})
	if err != nil {
		return end, nil, err
	}
	if end.Lost != nil {
		doubts = append(doubts, fmt.Sprintf("could not tell %s; a lost router that is only cut off may still send to %s", someOf(end.Lost), replica))
	}
	if end.JoinError != "" {
		doubts = append(doubts, fmt.Sprintf("a router that this one cannot join may still send to %s: %s", replica, end.JoinError))
	}
	return end, doubts, nil
}
