package compare

import (
	"math"

	"github.com/warmgate/warmgate/probes/result"
)

// Student's t for two-sided intervals, by degrees of freedom from 1. Beyond the table, its last value errs on the wide side.
var (
	t95 = []float64{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228, 2.201, 2.179, 2.160, 2.145, 2.131, 2.120, 2.110, 2.101, 2.093, 2.086}
	t99 = []float64{63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250, 3.169, 3.106, 3.055, 3.012, 2.977, 2.947, 2.921, 2.898, 2.878, 2.861, 2.845}
)

// critical looks up t for df degrees of freedom. It interpolates in 1/df, where the logarithm of t is nearly straight.
func critical(table []float64, df float64) float64 {
	below := min(max(int(df), 1), len(table))
	if below == len(table) {
		return table[below-1]
	}
	share := (1/float64(below) - 1/max(df, 1)) / (1/float64(below) - 1/float64(below+1))
	return table[below-1] * math.Pow(table[below]/table[below-1], share)
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

func mean(values []float64) float64 { return sum(values) / float64(len(values)) }

// varianceOfMean needs at least two values.
func varianceOfMean(values []float64) float64 {
	m, squares, n := mean(values), 0.0, float64(len(values))
	for _, v := range values {
		squares += (v - m) * (v - m)
	}
	return squares / (n - 1) / n
}

func interval(centre, margin float64) result.Estimate {
	return result.Estimate{Mean: centre, Low: new(centre - margin), High: new(centre + margin)}
}

// estimate is the mean, with its 95% interval.
func estimate(values []float64) result.Estimate {
	if len(values) < 2 {
		return result.Estimate{Mean: mean(values)}
	}
	return interval(mean(values), critical(t95, float64(len(values)-1))*math.Sqrt(varianceOfMean(values)))
}

// difference is mean(a) − mean(b), with Welch's 99% interval: a campaign makes several comparisons, and each could be a fluke.
func difference(a, b []float64) result.Estimate {
	va, vb, margin := varianceOfMean(a), varianceOfMean(b), 0.0
	if va+vb > 0 {
		df := (va + vb) * (va + vb) / (va*va/float64(len(a)-1) + vb*vb/float64(len(b)-1))
		margin = critical(t99, df) * math.Sqrt(va+vb)
	}
	return interval(mean(a)-mean(b), margin)
}
