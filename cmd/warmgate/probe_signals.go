package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// outliveTerminal lets a probe stop its engines when its SSH connection drops, or when Ctrl-C has killed the tee that it writes to.
func outliveTerminal(cmd *cobra.Command) (undo func()) {
	// Caught, not ignored, since engines would inherit that.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	ctx, stop := cmd.Context(), func() {}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	cmd.SetContext(ctx)
	return func() {
		stop()
		signal.Stop(brokenPipes)
	}
}
