package compare

import (
	"fmt"
	"testing"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/probes/internal/testbed"
	"github.com/warmgate/warmgate/probes/result"
)

func TestTelemetryIsSummedOverGPUsAndUnknownWhereOneIsSilent(t *testing.T) {
	at := func(watts, joules, celsius float64) gpu.Device {
		return gpu.Device{PowerWatts: &watts, EnergyJoules: &joules, Celsius: &celsius}
	}
	first, last := []gpu.Device{at(100, 1000, 40), at(200, 5000, 50)}, []gpu.Device{at(300, 1400, 70), at(400, 5600, 60)}
	first[0].SMClockMHz = new(1400.0)
	figures := figuresOf(result.Repeat{Telemetry: summarise([][]gpu.Device{first, nil, last}), Measurement: result.Measurement{OutputTokens: new(500)}}, nil)
	kit.Equal(t, "figures", fmt.Sprint(figures), "map[celsius:70 goodput:0 joules_per_output_token:2 power_watts:500 requests_per_second:0]")
}

func TestAcceptanceIsOfTheMeasurementAlone(t *testing.T) {
	m, got := engine.MetricsOf(inference.VLLM), result.Telemetry{}
	workers := []testbed.Worker{{Kind: inference.VLLM}, {Kind: inference.VLLM}}
	before := []map[string]float64{{m.Drafted: 1000, m.Accepted: 10}, {}}
	addSpeculation(&got, workers, before, []map[string]float64{{m.Drafted: 1100, m.Accepted: 90}, {m.Drafted: 100, m.Accepted: 70}})
	kit.Equal(t, "acceptance", figuresOf(result.Repeat{Telemetry: got}, nil)["speculative_acceptance"], 0.75)

	got = result.Telemetry{}
	addSpeculation(&got, workers, before, []map[string]float64{{m.Drafted: 1100, m.Accepted: 90}, nil})
	kit.Equal(t, "with a worker unread", got.DraftTokens, nil)
}
