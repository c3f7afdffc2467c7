package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// Simulators start a deployment's engines inside this process, with the settings that the function returns.
type Simulators func(plan.Deployment) (sim.Config, error)

// FastSimulator configures simulators that are as fast as they can be while a stream can still be cancelled.
func FastSimulator(plan.Deployment) (sim.Config, error) {
	return sim.Config{PrefillRate: 1e6, DecodeStep: time.Millisecond, Blocks: 2048}, nil
}

// SimulatedPlan has every engine, converged and disaggregated.
func SimulatedPlan() *plan.Plan {
	p := &plan.Plan{
		Profiles:   []plan.Profile{{ID: sim.DefaultModel, Model: sim.DefaultModel}},
		Topologies: []plan.Topology{plan.Converged, plan.Disaggregated}, Routings: []string{"rr", "exact"},
	}
	for _, kind := range []string{"vllm", "sglang", "trtllm"} {
		p.Engines = append(p.Engines, plan.Engine{Name: kind, Kind: kind})
	}
	return p
}

// Start implements Source.
func (s Simulators) Start(_ context.Context, d plan.Deployment, _ string) (*launch.Fleet, error) {
	began := time.Now()
	cfg, err := s(d)
	if err != nil {
		return nil, err
	}
	cfg.Engine = d.Engine.Kind
	cfg.Models = []string{d.Profile.ID}
	cfg.Events = true
	fleet := &launch.Fleet{Model: d.Profile.ID}
	if fleet.Tokenizer, err = os.MkdirTemp("", "warmgate-sim"); err != nil {
		return nil, err
	}
	var engines []*sim.Engine
	stop := sync.OnceValue(func() error {
		err := os.RemoveAll(fleet.Tokenizer)
		for _, e := range engines {
			err = errors.Join(err, e.Close())
		}
		return err
	})
	fleet.Stop = func() ([]gpu.Device, error) { return nil, stop() }
	if err := sim.WriteTokenizer(fleet.Tokenizer); err != nil {
		return nil, errors.Join(err, stop())
	}
	for _, group := range []struct {
		role config.Role
		name string
		n    int
	}{{"", "sim", d.Topology.Converged}, {config.Prefill, "prefill", d.Topology.Prefills}, {config.Decode, "decode", d.Topology.Decoders}} {
		for i := range group.n {
			cfg.Role = string(group.role)
			started := time.Since(began)
			e, err := sim.Start("127.0.0.1:0", cfg)
			if err != nil {
				return nil, errors.Join(err, stop())
			}
			engines = append(engines, e)
			backend := config.Backend{Name: fmt.Sprint(group.name, "-", i+1), Scheme: "http", Host: e.Addr(), Weight: 1, Role: group.role}
			fleet.Workers = append(fleet.Workers, launch.Worker{Backend: backend, Started: started, Ready: time.Since(began)})
		}
	}
	return fleet, nil
}
