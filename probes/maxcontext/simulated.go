package maxcontext

import (
	"cmp"
	"fmt"
	"time"

	"github.com/warmgate/warmgate/internal/sim"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// A simulated GPU has room for simulatedBlocks at a utilization of 1, and runs out above simulatedHeadroom where it has peers.
const (
	simulatedLimit     = 8192
	simulatedBlocks    = 400
	simulatedBlockSize = 16
	simulatedHeadroom  = 0.95
)

// simulatedPlan has a model that is too long for one GPU, and fits two.
func simulatedPlan() *plan.Plan {
	return &plan.Plan{
		Profiles: []plan.Profile{{ID: sim.DefaultModel, Model: sim.DefaultModel}},
		Engines:  []plan.Engine{{Name: "vllm", Kind: "vllm"}},
		Context:  plan.Sweep{TensorParallel: []int{1, 2}, MaxSeqs: []int{1, 4, 8}},
	}
}

func simulate(d plan.Deployment) (sim.Config, error) {
	p := d.Profile
	cfg := sim.Config{
		BlockSize: simulatedBlockSize, Blocks: int(simulatedBlocks*p.MemoryUtilization) * p.TensorParallel,
		MaxModelLen: cmp.Or(p.ContextLength, simulatedLimit), MaxBatch: p.MaxSeqs, PrefillRate: 1e6, DecodeStep: 5 * time.Millisecond,
	}
	switch capacity := cfg.Blocks * cfg.BlockSize; {
	case p.TensorParallel > 1 && p.MemoryUtilization > simulatedHeadroom:
		return cfg, &launch.Failure{Cause: launch.OutOfMemory, Detail: "the simulated GPUs have no room left for their transfer buffers"}
	case cfg.MaxModelLen > capacity:
		detail := fmt.Sprintf("the model's max seq len (%d) is larger than the simulated KV cache of %d tokens", cfg.MaxModelLen, capacity)
		return cfg, &launch.Failure{Cause: launch.ContextTooLong, Detail: detail, SuggestedLength: capacity}
	}
	return cfg, nil
}
