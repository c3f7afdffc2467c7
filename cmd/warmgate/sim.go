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
		cfg          sim.Config
		listen       string
		tokenizerDir string
	)
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Run one simulated engine",
		Long: `Run one simulated engine: a real prefix cache and scheduler, and no model.

If WARMGATE_SIM_API_KEY is set, clients must send it as a bearer token.
If WARMGATE_SIM_HANDOFF_KEY is set, a trtllm decode leg must be signed with it.
Switch faults on and off with PUT /sim/faults.`,
		Example: "  warmgate sim --engine sglang --listen 127.0.0.1:8001",
		Args: func(cmd *cobra.Command, args []string) error {
			if err := cobra.NoArgs(cmd, args); err != nil {
				return usageError(err)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("write-tokenizer") {
				return sim.WriteTokenizer(tokenizerDir)
			}
			cfg.EventForm = strings.ToLower(cfg.EventForm)
			cfg.Engine = strings.ToLower(cfg.Engine)
			cfg.APIKey = os.Getenv("WARMGATE_SIM_API_KEY")
			cfg.Role = strings.ToLower(cfg.Role)
			cfg.HandoffKey = os.Getenv("WARMGATE_SIM_HANDOFF_KEY")
			engine, err := sim.Start(listen, cfg)
			if _, badAddress := errors.AsType[*net.AddrError](err); badAddress || errors.Is(err, sim.ErrConfig) {
				return usageError(err)
			}
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Simulated %s engine serving %s at %s\n", cfg.Engine, strings.Join(cfg.Models, ", "), engine.URL())
			if addr := engine.EventsAddr(); addr != "" {
				fmt.Fprintf(cmd.OutOrStdout(), "KV events at tcp://%s\n", addr)
			}
			if addr := engine.BootstrapAddr(); addr != "" {
				fmt.Fprintf(cmd.OutOrStdout(), "Handoffs at %s\n", addr)
			}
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
	flags.IntVar(&cfg.Ranks, "ranks", 1, "data-parallel ranks, each with its own cache and events")
	flags.BoolVar(&cfg.Events, "events", true, "publish KV events; --events=false turns them off")
	flags.StringVar(&cfg.EventsAddr, "events-listen", "", "`address` to publish events on (default a free port)")
	flags.StringVar(&cfg.ReplayAddr, "replay-listen", "", "`address` to replay events on (default a free port)")
	flags.BoolVar(&cfg.NoReplay, "no-replay", false, "open no replay socket")
	flags.IntVar(&cfg.ReplayBuffer, "replay-buffer", sim.DefaultReplayBuffer, "event batches kept for replay")
	flags.StringVar(&cfg.EventForm, "event-form", "map", "`form` of events: map, array or unknown")
	flags.BoolVar(&cfg.Unannounced, "unannounced", false, "do not tell where the events are")
	flags.StringVar(&cfg.Role, "role", "", "`part` to play in handoffs: prefill or decode (default none)")
	flags.StringVar(&cfg.BootstrapAddr, "bootstrap-listen", "", "`address` that decoders pull from (default a free port)")
	flags.DurationVar(&cfg.HandoffTimeout, "handoff-timeout", sim.DefaultHandoffTimeout, "how long blocks are held, and a leg waits for the other")
	flags.BoolVar(&cfg.NoDisaggID, "no-disagg-id", false, "refuse disagg_request_id, as TensorRT-LLM 1.2 does")
	flags.BoolVar(&cfg.Render, "render", false, "serve the render routes")
	flags.BoolVar(&cfg.NoTokenize, "no-tokenize", false, "do not serve the tokenize routes")
	flags.BoolVar(&cfg.NoCachedTokens, "no-cached-tokens", false, "leave cached tokens out of usage")
	flags.StringVar(&tokenizerDir, "write-tokenizer", "", "write the tokenizer and chat template into `dir`, and exit")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("event-form",
		cobra.FixedCompletions([]string{"map", "array", "unknown"}, cobra.ShellCompDirectiveNoFileComp)))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("engine",
		cobra.FixedCompletions([]string{"vllm", "sglang", "trtllm"}, cobra.ShellCompDirectiveNoFileComp)))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("role",
		cobra.FixedCompletions([]string{"prefill", "decode"}, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}
