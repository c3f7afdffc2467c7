package testbed

import (
	"context"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// Attached is the placeholder name of the profile and the engine in a plan for engines that are already running.
const Attached = "attached"

// Running is a Source of engines that somebody else started. A probe only sends them requests.
type Running []config.Backend

// Plan describes the engines as a plan, with one topology for the converged ones and one for the prefills and
// decoders.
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
	converged := d.Topology.Converged > 0
	for _, b := range r {
		if (b.Role == "") == converged {
			fleet.Workers = append(fleet.Workers, launch.Worker{Backend: b})
		}
	}
	return fleet, nil
}
