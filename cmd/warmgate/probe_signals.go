package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// surviveHangup lets a probe stop its engines when its SSH connection drops, or when Ctrl-C has killed the tee that it writes to.
func surviveHangup(cmd *cobra.Command) (undo func()) {
	// SIGPIPE is caught rather than ignored, since the engines would inherit an ignored signal.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	ctx := cmd.Context()
	stop := func() {}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	cmd.SetContext(ctx)
	return func() {
		stop()
		signal.Stop(brokenPipes)
	}
}
