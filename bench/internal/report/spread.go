package report

import "slices"

// Spread summarises repeated measurements without assuming how they are distributed.
type Spread struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

// spreadOf summarises one figure of the samples, of which there must be at least one.
func spreadOf(samples []Sample, figure func(Sample) float64) Spread {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = figure(s)
	}
	slices.Sort(values)
	return Spread{Median: median(values), Min: values[0], Max: values[len(values)-1]}
}

func median(sorted []float64) float64 {
	n := len(sorted)
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}
