package compare

import (
	"github.com/warmgate/warmgate/probes/result"
)

// figuresOf lists what one repeat showed. What is unknown is left out.
func figuresOf(r result.Repeat, gpus *int) map[string]float64 {
	m, t, figures := r.Measurement, r.Telemetry, map[string]float64{}
	for name, value := range map[string]*float64{"requests_per_second": &m.RequestsPerSecond, "goodput": &m.Goodput, "output_tokens_per_second": m.OutputTokensPerSecond} {
		if value != nil {
			figures[name] = *value
			if gpus != nil {
				figures[name+"_per_gpu"] = *value / float64(*gpus)
			}
		}
	}
	for name, spread := range map[string]*result.Spread{"ttft": m.TTFT, "tpot": m.TPOT, "e2e": m.E2E} {
		if spread != nil {
			figures[name+"_p50_ms"], figures[name+"_p99_ms"] = spread.P50, spread.P99
		}
	}
	for name, value := range map[string]*float64{
		"power_watts": t.PowerWatts, "celsius": t.Celsius, "sm_clock_mhz": t.SMClockMHz, "memory_clock_mhz": t.MemoryClockMHz,
		"speculative_accept_length": t.AcceptLength,
		"speculative_acceptance":    ratio(t.AcceptedTokens, t.DraftTokens),
		"joules_per_output_token":   ratio(t.EnergyJoules, m.OutputTokens),
		"cache_hit_rate":            ratio(m.CachedTokens, m.InputTokens),
	} {
		if value != nil {
			figures[name] = *value
		}
	}
	return figures
}

func ratio[A, B int | float64](part *A, whole *B) *float64 {
	if part == nil || whole == nil || *whole == 0 {
		return nil
	}
	return new(float64(*part) / float64(*whole))
}

// seriesOf returns, by figure, the value from each of an arm's repeats. It leaves out a figure that any repeat lacks.
func seriesOf(arm result.Arm) map[string][]float64 {
	series := map[string][]float64{}
	for _, r := range arm.Repeats {
		for name, value := range figuresOf(r, arm.Subject.GPUs) {
			series[name] = append(series[name], value)
		}
	}
	for name, values := range series {
		if len(values) < len(arm.Repeats) {
			delete(series, name)
		}
	}
	return series
}

// telemetryKinds are named as operators know them, with the figure that shows each was kept.
var telemetryKinds = []struct{ name, figure string }{
	{"request-level timing", "e2e_p50_ms"},
	{"the engines' token usage", "output_tokens_per_second"},
	{"cache hits", "cache_hit_rate"},
	{"power", "power_watts"},
	{"temperature", "celsius"},
	{"clocks", "sm_clock_mhz"},
	{"energy per token", "joules_per_output_token"},
}

func telemetryBoundary(arms []result.Arm) result.TelemetryBoundary {
	measured := 0
	armsWith := map[string]int{} // by figure
	for _, arm := range arms {
		if len(arm.Repeats) > 0 {
			measured++
		}
		for figure := range arm.Figures {
			armsWith[figure]++
		}
	}
	b := result.TelemetryBoundary{NotRetained: []string{"host memory pressure"}}
	keep := func(name string, kept bool) {
		if kept {
			b.Retained = append(b.Retained, name)
		} else {
			b.NotRetained = append(b.NotRetained, name)
		}
	}
	for _, kind := range telemetryKinds {
		keep(kind.name, measured > 0 && armsWith[kind.figure] == measured)
	}
	// Only arms that use speculative decoding have these figures.
	keep("speculative acceptance counters", armsWith["speculative_acceptance"]+armsWith["speculative_accept_length"] > 0)
	return b
}
