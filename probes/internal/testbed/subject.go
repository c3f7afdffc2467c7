package testbed

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/plan"
	"github.com/warmgate/warmgate/probes/result"
)

// Subject describes a fleet for a result.
func Subject(d plan.Deployment, fleet *launch.Fleet, workers []Worker) result.Subject {
	candidates, decoders := ByRole(workers)
	s := result.Subject{
		Model: workers[0].Model.ID, Source: d.Profile.Model, Revision: d.Profile.Revision, Image: d.Engine.Image,
		Engine:        Distinct(workers, func(w Worker) string { return string(w.Kind) }),
		EngineVersion: Distinct(workers, func(w Worker) string { return w.Version }),
		Topology:      d.Topology.Kind(), Shape: Shape(len(candidates), len(decoders)), Settings: maps.Clone(workers[0].Settings),
	}
	gpus := 0
	for _, w := range workers {
		s.Simulated = s.Simulated || w.Simulated
		gpus += len(w.GPUs)
		maps.DeleteFunc(s.Settings, func(name string, value any) bool { return w.Settings[name] != value })
		if d.Engine.Name == Attached {
			s.URLs = append(s.URLs, w.URL())
			s.Source = w.Model.Root
		}
	}
	if s.Source == s.Model {
		s.Source = ""
	}
	if reported, _ := s.Settings[engine.Revision].(string); reported != "" {
		s.Revision = reported
	}
	if gpus > 0 {
		s.GPUs = &gpus
	}
	for _, device := range fleet.GPUs {
		s.Hardware = append(s.Hardware, device.Label())
	}
	return s
}

// Distinct returns the distinct values of one property of the workers, such as their version, joined by "+".
func Distinct[W any](workers []W, of func(W) string) string {
	var values []string
	for _, w := range workers {
		values = append(values, of(w))
	}
	slices.Sort(values)
	return strings.Trim(strings.Join(slices.Compact(values), "+"), "+")
}

// Shape formats the numbers of workers that [ByRole] found, which may be fewer than were planned.
func Shape(candidates, decoders int) string {
	if decoders == 0 {
		return strconv.Itoa(candidates)
	}
	return plan.Topology{Prefills: candidates, Decoders: decoders}.Shape()
}
