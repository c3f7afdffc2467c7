package testbed_test

import (
	"testing"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/testbed"
)

func TestAModelPicksItsPartOfAMixedFleet(t *testing.T) {
	var fleet testbed.Running
	for role, model := range map[config.Role]string{"": "whole", config.Prefill: "split", config.Decode: "split"} {
		backend, err := config.ParseReplica(role, kit.Sim(t, sim.Config{Models: []string{model}}).URL())
		kit.Must(t, err)
		fleet = append(fleet, backend)
	}
	connector, err := testbed.NewConnector(probes.Setup{Config: config.Default()})
	kit.Must(t, err)
	for model, want := range map[string]int{"whole": 1, "split": 2, "absent": 3} {
		kit.Equal(t, model, len(connector.Serving(model, fleet)), want)
	}
}
