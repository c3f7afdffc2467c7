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

// LoadHost reads a plan for its engines and GPUs, on which other people's models will run. It needs no profiles.
func LoadHost(path string) (*Plan, error) {
	return loadWith(path, func(file, dir, text string) (*Plan, error) {
		p := Default(dir)
		return p.read(file, text, p.checkHost)
	})
}

func (p *Plan) checkHost(root setting.Node) error {
	p.Profiles = nil
	if len(p.Engines) == 0 {
		return root.Errorf("the plan has no engines; add some, as in engines: [vllm]")
	}
	return (&Plan{Profiles: []Profile{{ID: "every model in the queue"}}}).checkRemoteCode(root)
}

// GPUType gives the names of one kind of GPU one spelling: "NVIDIA H100 80GB" is "nvidia-h100-80gb".
func GPUType(name string) string { return strings.Join(strings.Fields(strings.ToLower(name)), "-") }

// Framework is what the queue calls an engine of that name, in any case.
func Framework(name string) string { return strings.ToLower(name) }

// ProfileOf is the profile that a plan has for a model of which it says nothing else.
func ProfileOf(model string) Profile {
	return Profile{ID: cmp.Or(fmt.Sprintf("%.96s", idOf(model)), "model"), Model: model, TensorParallel: 1}
}
