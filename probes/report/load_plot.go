package report

import (
	"slices"

	"github.com/warmgate/warmgate/probes/report/internal/layout"
	"github.com/warmgate/warmgate/probes/result"
)

// A scale orders steps by their load.
type scale struct {
	name string
	of   func(result.Measurement) float64
}

// scaleOf returns the rate, concurrency or speed that all the steps were run at. If they have none in common, it
// returns the rate served.
func scaleOf(steps []result.Measurement) scale {
	concurrency := "requests at once"
	if len(steps) > 0 && steps[0].Sessions != nil {
		concurrency = "sessions open"
	}
	for _, s := range []scale{
		{"requests/s offered", func(m result.Measurement) float64 { return m.Rate }},
		{concurrency, func(m result.Measurement) float64 { return float64(m.Concurrency) }},
		{"speed of the trace", func(m result.Measurement) float64 { return m.Speed }},
	} {
		if !slices.ContainsFunc(steps, func(m result.Measurement) bool { return s.of(m) <= 0 }) {
			return s
		}
	}
	return scale{"requests/s served", func(m result.Measurement) float64 { return m.RequestsPerSecond }}
}

// latencyPlots has a plot for each metric that was measured or limited, the limited ones first.
func latencyPlots(l *result.Load, steps []result.Measurement, s scale) []layout.Block {
	base := layout.Plot{XName: s.name, YUnit: "ms", VerticalRules: capacityLine(l.Capacity, steps, s)}
	for _, step := range steps {
		base.Steps = append(base.Steps, layout.Step{X: s.of(step), Outcome: stepVerdict(step, len(l.SLO) > 0).Outcome})
	}
	var limited, others layout.Plots
	for _, metric := range []metric{ttft, tpot, itl, e2e} {
		plot, limitsMean := base, false
		plot.Title = metric.title
		for _, limit := range l.SLO {
			if limit.Metric == metric.key {
				plot.HorizontalRules = append(plot.HorizontalRules, layout.Rule{Name: "SLO: " + limitText(limit), At: limit.Milliseconds})
				limitsMean = limitsMean || limit.Statistic == "mean"
			}
		}
		for style, statistic := range statistics {
			curve := layout.Curve{Name: statistic, Style: style}
			for _, step := range steps {
				curve.Y = append(curve.Y, statisticOf(metric.of(step), statistic))
			}
			if (statistic != "mean" || limitsMean) && slices.ContainsFunc(curve.Y, func(y *float64) bool { return y != nil }) {
				plot.Curves = append(plot.Curves, curve)
			}
		}
		switch {
		case len(plot.Curves) == 0 && len(plot.HorizontalRules) > 0:
			plot.Title += ": not measured"
			fallthrough
		case len(plot.HorizontalRules) > 0:
			limited = append(limited, plot)
		case len(plot.Curves) > 0:
			others = append(others, plot)
		}
	}
	switch {
	case len(steps) == 0:
		return nil
	case len(limited) == 0:
		return []layout.Block{others}
	}
	return []layout.Block{append(limited, others...), layout.Note("Above each step: ✓ it met the whole SLO, ✕ it did not, ◐ could not tell. Failed requests have no latency.")}
}

// capacityLine marks the step that set the capacity. It looks for the step because the axis may not be in requests a
// second.
func capacityLine(c *result.Capacity, steps []result.Measurement, s scale) []layout.Rule {
	if c == nil {
		return nil
	}
	name := "capacity: "
	if len(c.BrokenBy) == 0 {
		name += "at least "
	}
	for _, step := range slices.Backward(steps) {
		if len(step.Broke) == 0 && (step.Rate == c.Rate || step.Rate == 0 && step.RequestsPerSecond == c.Rate) {
			return []layout.Rule{{Name: name + number(c.Rate) + " requests/s", At: s.of(step)}}
		}
	}
	return nil
}
