package testbed

import (
	"context"
	"slices"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// Attached is the name of the profile and engine of running engines, until they have been asked for their own.
const Attached = "attached"

// Running are engines that somebody else started. Nothing is done to them but asking.
type Running []config.Backend

// Plan has a topology for the converged ones, and one for the prefills and decoders.
func (r Running) Plan(model string) *plan.Plan {
	p := &plan.Plan{Profiles: []plan.Profile{{ID: Attached, Model: model}}, Engines: []plan.Engine{{Name: Attached}}, Routings: []string{"rr", "exact"}}
	count := map[config.Role]int{}
	for _, b := range r {
		count[b.Role]++
	}
	if n := count[""]; n > 0 {
		p.Topologies = append(p.Topologies, plan.Topology{Converged: n})
	}
	if n := count[config.Prefill]; n > 0 {
		p.Topologies = append(p.Topologies, plan.Topology{Prefills: n, Decoders: count[config.Decode]})
	}
	return p
}

// Start implements Source.
func (r Running) Start(_ context.Context, d plan.Deployment, _ string) (*launch.Fleet, error) {
	fleet := &launch.Fleet{Model: d.Profile.Model, Stop: func() ([]gpu.Device, error) { return nil, nil }}
	for _, b := range slices.DeleteFunc(slices.Clone(r), func(b config.Backend) bool { return (b.Role == "") != (d.Topology.Converged > 0) }) {
		fleet.Workers = append(fleet.Workers, launch.Worker{Backend: b})
	}
	return fleet, nil
}
