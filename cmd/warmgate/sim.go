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

// noRole is how --role spells the empty role.
const noRole = "none"

func simCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Run one simulated engine",
		Long: `Run one simulated engine: a real prefix cache and scheduler, and no model.

If WARMGATE_SIM_API_KEY is set, clients must send it as a bearer token.
If WARMGATE_SIM_HANDOFF_KEY is set, a trtllm decode leg must be signed with it.
Switch faults on and off with PUT /sim/faults.`,
		Example: "  warmgate sim --engine sglang --listen 127.0.0.1:8001",
		Args:    cobra.NoArgs,
	}
	o := bindSim(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if o.tokenizerDir != "" {
			return sim.WriteTokenizer(o.tokenizerDir)
		}
		o.Events = !o.noEvents
		if o.Models == nil {
			o.Models = []string{sim.DefaultModel}
		}
		if o.Role == noRole {
			o.Role = ""
		}
		o.APIKey, o.HandoffKey = os.Getenv("WARMGATE_SIM_API_KEY"), os.Getenv("WARMGATE_SIM_HANDOFF_KEY")
		engine, err := sim.Start(o.listen, o.Config)
		if _, badAddress := errors.AsType[*net.AddrError](err); badAddress || errors.Is(err, sim.ErrConfig) {
			return usageError(err)
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Simulated %s engine serving %s at %s\n", o.Engine, strings.Join(o.Models, ", "), engine.URL())
		if addr := engine.EventsAddr(); addr != "" {
			fmt.Fprintf(cmd.OutOrStdout(), "KV events at tcp://%s\n", addr)
		}
		if addr := engine.BootstrapAddr(); addr != "" {
			fmt.Fprintf(cmd.OutOrStdout(), "Handoffs at %s\n", addr)
		}
		<-cmd.Context().Done()
		return engine.Close()
	}
	return cmd
}

type simFlags struct {
	sim.Config
	listen, tokenizerDir string
	noEvents             bool
}

func bindSim(cmd *cobra.Command) *simFlags {
	o := &simFlags{
		listen: "127.0.0.1:8000",
		Engine: sim.DefaultEngine, MaxBatch: sim.DefaultMaxBatch, MaxQueue: sim.DefaultMaxQueue, PrefillRate: sim.DefaultPrefillRate,
		DecodeStep: sim.DefaultDecodeStep, KeepAlive: sim.DefaultKeepAlive, Ranks: 1, ReplayBuffer: sim.DefaultReplayBuffer,
		EventForm: "map", HandoffTimeout: sim.DefaultHandoffTimeout,
	}
	const freePort = "a free port on the host of --listen"
	define(cmd, []flag{
		{"engine", word(&o.Engine, "vllm", "sglang", "trtllm"), "", "dialect to speak"},
		{"listen", address(&o.listen), "", "address that serves clients"},
		{"model", list(&o.Models, name), sim.DefaultModel, "the model; further names are its aliases"},
		{"adapter", list(&o.Adapters, name), "", "LoRA adapters"},
		{"block-size", count(&o.BlockSize), "16; 32 for trtllm", "tokens in a cache block"},
		{"blocks", count(&o.Blocks), fmt.Sprint(sim.DefaultBlocks, ", or enough for --context-length"), "blocks in the cache"},
		{"context-length", count(&o.MaxModelLen), fmt.Sprint(sim.DefaultMaxModelLen, ", or what the cache holds"), "most tokens of prompt plus output"},
		{"max-seqs", count(&o.MaxBatch), "", "most sequences that run at once"},
		{"queue-size", count(&o.MaxQueue), "", "most sequences that wait; more get 503"},
		{"prefill-rate", number(&o.PrefillRate), "", "uncached prompt tokens computed a second"},
		{"decode-step", duration(&o.DecodeStep), "", "time of a decode step, plus 1/64 of it for each sequence"},
		{"instant", toggle(&o.Instant), "", "answer without waiting"},
		{"idle-timeout", duration(&o.KeepAlive), "", "how long an idle client connection is kept"},
		{"ranks", count(&o.Ranks), "", "data-parallel ranks, each with its own cache, scheduler and events"},
		{"no-events", toggle(&o.noEvents), "", "publish no KV events"},
		{"events-listen", address(&o.EventsAddr), freePort, "address of rank 0's events; further ranks take the next ports"},
		{"replay-listen", address(&o.ReplayAddr), freePort, "address of rank 0's replay socket, likewise"},
		{"no-replay", toggle(&o.NoReplay), "", "open no replay socket"},
		{"replay-buffer", count(&o.ReplayBuffer), "", "batches kept for replay, or events for trtllm's drain"},
		{"event-form", word(&o.EventForm, "map", "array", "unknown"), "", "form of events"},
		{"unannounced", toggle(&o.Unannounced), "", "do not tell where the events are"},
		{"role", word(&o.Role, noRole, "prefill", "decode"), noRole, "part to play in handoffs"},
		{"bootstrap-listen", address(&o.BootstrapAddr), freePort, "address that decoders pull from"},
		{"handoff-timeout", duration(&o.HandoffTimeout), "", "how long blocks are held, and a leg waits for the other"},
		{"no-disagg-id", toggle(&o.NoDisaggID), "", "refuse disagg_request_id and the other newer fields, as TensorRT-LLM 1.2 does"},
		{"render", toggle(&o.Render), "", "serve the render routes"},
		{"no-tokenize", toggle(&o.NoTokenize), "", "answer the tokenize routes with 404"},
		{"no-cached-tokens", toggle(&o.NoCachedTokens), "", "leave cached tokens out of usage"},
		{"write-tokenizer", folder(&o.tokenizerDir), "", "write the tokenizer and chat template as a Hugging Face folder, and exit"},
	})
	return o
}
