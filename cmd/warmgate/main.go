// Command warmgate routes OpenAI API requests to a fleet of LLM engines.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/probes"
)

// version is set by the Makefile.
var version string

// Help lists commands in the order that a user meets them.
func init() { cobra.EnableCommandSorting = false }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

// run returns the exit code: 0 for success, 1 for failure, 2 for bad usage or input, 3 for could-not-tell.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	// Any error before this hook runs is a mistake in the command line.
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitError](err); ok {
		return int(code)
	}
	fmt.Fprintln(stderr, "warmgate:", err)
	if !parsed {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	if _, bad := errors.AsType[probes.InputError](err); bad || !parsed {
		return 2
	}
	return 1
}

// exitError ends the program with a code, for a command that has already printed its result.
type exitError int

const errCouldNotTell exitError = 3

func (e exitError) Error() string { return fmt.Sprint("exit ", int(e)) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "warmgate",
		Short:         "A router for vLLM, SGLang, TensorRT-LLM and other OpenAI-compatible engines",
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate(versionTemplate())
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(demoCommand(), serveCommand(), statusCommand(), drainCommand(), explainCommand(), simCommand(), probeCommand(), initSecretCommand())
	return root
}

// usageError marks err as bad usage or input, which exits with 2.
func usageError(err error) error { return probes.BadInput("%w", err) }

func versionTemplate() string {
	nvml := "built in"
	if !gpu.BuiltIn {
		nvml = "not built in"
	}
	return "warmgate version {{.Version}} (NVML " + nvml + ")\n"
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
