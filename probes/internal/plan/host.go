package plan

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/warmgate/warmgate/internal/config/setting"
)

// Kinds are the engines that have a built-in start line.
var Kinds = []string{"vllm", "sglang", "trtllm", "llamacpp"}

// Default is a plan with no profiles and no engines.
func Default(dir string) *Plan {
	return &Plan{Dir: dir, Topologies: []Topology{Converged}, Routings: []string{"rr", "exact"}, Launch: Launch{Parallel: 2, Timeout: 30 * time.Minute}}
}

// LoadHost reads only the engines and GPUs of a plan, for a host that runs the queue's models. It needs no profiles.
func LoadHost(path string) (*Plan, error) { return loadFile(path, []check{(*Plan).checkHost}) }

func (p *Plan) checkHost(root setting.Node) error {
	p.Profiles = nil
	if len(p.Engines) == 0 {
		return root.Errorf("the plan has no engines; add some, as in engines: [vllm]")
	}
	return (&Plan{Profiles: []Profile{{ID: "every model in the queue"}}}).checkRemoteCode(root)
}

// GPUType normalizes a GPU's name: "NVIDIA H100 80GB" is "nvidia-h100-80gb".
func GPUType(name string) string { return strings.Join(strings.Fields(strings.ToLower(name)), "-") }

// Framework normalizes an engine's name as the queue stores it.
func Framework(name string) string { return strings.ToLower(name) }

// ProfileOf returns the default profile of a model.
func ProfileOf(model string) Profile {
	return Profile{ID: cmp.Or(fmt.Sprintf("%.96s", defaultID(model)), "model"), Model: model, TensorParallel: 1}
}
