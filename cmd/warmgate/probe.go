package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/result"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/report"
)

func probeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "probe",
		Short: "Grade and measure engines through the router that serves production",
		Long: `Grade and measure engines through the router that serves production.

Every probe exits 0 for a pass, 1 for a failure, 2 for bad usage or input, and 3 if it could not tell.`,
	}
	cmd.AddCommand(readyCommand(), qualifyCommand(), contextCommand(), loadCommand(), compareCommand(), queueCommand(), verifyCommand(), reportCommand(), recoverCommand())
	return groupOf(cmd)
}

// groupOf makes an unknown subcommand an error, which cobra does only at the root.
func groupOf(cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return cmd
}

// probeFlags are those that every probe takes.
type probeFlags struct {
	cmd          *cobra.Command
	setup        probes.Setup
	reach        *config.Loader
	json, dryRun bool
	awaitsPods   bool // look-ups also give the pods that are not ready yet
}

func bindProbe(cmd *cobra.Command) *probeFlags {
	p, flags := &probeFlags{cmd: cmd}, cmd.Flags()
	flags.StringVar(&p.setup.Plan, "plan", "", "launch the engines of this YAML `FILE`")
	flags.BoolVar(&p.setup.Sim, "sim", false, "use simulated engines")
	p.reach = config.BindReach(flags)
	flags.StringVar(&p.setup.Model, "model", "", "`NAME` of the model, where attached engines serve several")
	flags.DurationVar(&p.setup.Wait, "wait", 0, "longest wait for attached engines to be ready (default 1m; for ready, 20m)")
	bindRun(cmd, &p.setup)
	bindLedger(cmd, &p.setup.Ledger)
	bindJSON(cmd, &p.json)
	flags.BoolVar(&p.dryRun, "dry-run", false, "print the cases, and start nothing")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "json")
	for _, attach := range []string{"backend", "prefill", "decode", "model"} {
		cmd.MarkFlagsMutuallyExclusive("plan", "sim", attach)
	}
	return p
}

// bindResume adds the flags of a probe that keeps its cases in the ledger.
func (p *probeFlags) bindResume() {
	flags := p.cmd.Flags()
	flags.BoolVar(&p.setup.TakeEvents, "take-events", false, "read attached TensorRT-LLM engines' KV events, which their own router then loses")
	flags.IntVar(&p.setup.Jobs, "jobs", 0, "cases at once, as GPUs allow (default 1)")
	flags.BoolVar(&p.setup.Fresh, "fresh", false, "start over, rather than resume an interrupted run")
	flags.BoolVar(&p.setup.RetryFailed, "retry-failed", false, "keep the passes in --out, and run the other cases again")
	p.cmd.MarkFlagsMutuallyExclusive("fresh", "retry-failed")
}

func bindRun(cmd *cobra.Command, setup *probes.Setup) {
	cmd.Flags().DurationVar(&setup.RequestTimeout, "request-timeout", probes.DefaultRequestTimeout, "longest wait for one answer")
	cmd.Flags().BoolVar(&setup.IgnoreBlocks, "ignore-blocks", false, "launch even what is known not to launch")
	bindOut(cmd, &setup.Out)
}

func bindOut(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "out", "warmgate-results", "`DIR` for the result, its reports and its evidence")
}

func bindLedger(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "ledger", os.Getenv("WARMGATE_LEDGER"), "SQLite `FILE` of cases and attempts, or set WARMGATE_LEDGER; by default ~/.local/state/warmgate/ledger.db")
}

func bindJSON(cmd *cobra.Command, on *bool) {
	cmd.Flags().BoolVar(on, "json", false, "print the result as JSON")
}

func (p *probeFlags) load() (setup probes.Setup, err error) {
	setup = p.setup
	switch {
	case setup.Wait < 0 || setup.RequestTimeout <= 0:
		return setup, probes.BadInput("--wait and --request-timeout must be above 0")
	case setup.Jobs < 0:
		return setup, probes.BadInput("--jobs must be at least 1")
	case setup.Out == "":
		return setup, probes.BadInput("--out is empty")
	}
	if setup.Reach, err = p.reach.Load(os.Environ()); err != nil {
		return setup, usageError(err)
	}
	if err := p.resolveLookups(&setup.Reach); err != nil {
		return setup, err
	}
	if setup.Version, setup.Progress = buildVersion(), p.cmd.ErrOrStderr(); p.dryRun {
		setup.DryRun = p.cmd.OutOrStdout()
	}
	return setup, nil
}

// runProbe makes a command of a probe. A dry run has no result.
func runProbe[T any, R interface {
	*T
	result.Result
}](p *probeFlags, probe func(probes.Setup) (R, error),
) {
	p.cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		setup, err := p.load()
		if err != nil {
			return err
		}
		defer outliveTerminal(cmd)()
		r, err := probe(setup)
		if r == nil {
			return err
		}
		if err := errors.Join(err, printResult(cmd, r, p.json)); err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Saved in %s: %s.json, .html, .csv and .junit.xml\n", setup.Out, result.Name(r))
		return exitFor(r.Outcome())
	}
}

func printResult(cmd *cobra.Command, r result.Result, asJSON bool) error {
	if asJSON {
		return result.Encode(cmd.OutOrStdout(), r)
	}
	return report.Text(cmd.OutOrStdout(), r)
}

// exitError ends the program with a code, when the output has said all there is to say.
type exitError int

func (e exitError) Error() string { return fmt.Sprint("exit ", int(e)) }

func exitFor(outcome result.Outcome) error {
	switch outcome {
	case result.Pass:
		return nil
	case result.Fail:
		return exitError(1)
	default:
		return exitError(3)
	}
}
