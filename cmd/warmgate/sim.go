package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/sim"
)

func simCommand() *cobra.Command {
	var (
		cfg    sim.Config
		listen string
	)
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Run one simulated engine",
		Long: `Run one simulated engine: a real prefix cache and scheduler, and no model.

If WARMGATE_SIM_API_KEY is set, clients must send it as a bearer token.
Switch faults on and off with PUT /sim/faults.`,
		Example: "  warmgate sim --engine sglang --listen 127.0.0.1:8001",
		Args: func(cmd *cobra.Command, args []string) error {
			if err := cobra.NoArgs(cmd, args); err != nil {
				return usageError(err)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg.Engine = strings.ToLower(cfg.Engine)
			cfg.APIKey = os.Getenv("WARMGATE_SIM_API_KEY")
			engine, err := sim.Start(listen, cfg)
			if _, badAddress := errors.AsType[*net.AddrError](err); badAddress || errors.Is(err, sim.ErrConfig) {
				return usageError(err)
			}
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Simulated %s engine serving %s at %s\n", cfg.Engine, strings.Join(cfg.Models, ", "), engine.URL())
			<-cmd.Context().Done()
			return engine.Close()
		},
	}

	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&cfg.Engine, "engine", sim.DefaultEngine, "dialect to speak: vllm, sglang or trtllm")
	flags.StringVar(&listen, "listen", "127.0.0.1:8000", "`address` to listen on")
	flags.StringSliceVar(&cfg.Models, "model", []string{sim.DefaultModel}, "model `name`; further ones are its aliases")
	flags.StringSliceVar(&cfg.Adapters, "adapter", nil, "LoRA adapter `name` (repeatable)")
	flags.IntVar(&cfg.BlockSize, "block-size", 0, "`tokens` in a cache block (default 16, or 32 for trtllm)")
	flags.IntVar(&cfg.Blocks, "blocks", 0, fmt.Sprintf("blocks in the cache (default %d, or enough for --max-model-len)", sim.DefaultBlocks))
	flags.IntVar(&cfg.MaxModelLen, "max-model-len", 0, fmt.Sprintf("most `tokens` of prompt plus output (default %d, or what the cache holds)", sim.DefaultMaxModelLen))
	flags.IntVar(&cfg.MaxBatch, "max-batch", sim.DefaultMaxBatch, "most sequences that run at once")
	flags.IntVar(&cfg.MaxQueue, "max-queue", sim.DefaultMaxQueue, "most sequences that wait; more get 503")
	flags.Float64Var(&cfg.PrefillRate, "prefill-rate", sim.DefaultPrefillRate, "uncached prompt `tokens` computed a second")
	flags.DurationVar(&cfg.DecodeStep, "decode-step", sim.DefaultDecodeStep, "time of a decode step, plus 1/64 of it for each sequence")
	flags.BoolVar(&cfg.Instant, "instant", false, "answer without waiting")
	flags.DurationVar(&cfg.KeepAlive, "keep-alive", sim.DefaultKeepAlive, "how long an idle connection stays open")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("engine",
		cobra.FixedCompletions([]string{"vllm", "sglang", "trtllm"}, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}
