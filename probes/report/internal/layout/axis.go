package layout

import (
	"cmp"
	"fmt"
	"math"
)

// intervals is also the number of grid lines in style.css.
const intervals = 4

// Axis runs from 0 to a round number. Positions are percentages, so a chart stretches and its text does not.
type Axis struct{ step float64 }

func axisTo(limit float64) Axis {
	if limit < 1e-9 {
		return Axis{1}
	}
	unit := math.Pow(10, math.Floor(math.Log10(limit/intervals)))
	for _, factor := range []float64{1, 1.5, 2, 2.5, 3, 4, 5, 6, 8} {
		if factor*unit*intervals >= limit {
			return Axis{factor * unit}
		}
	}
	return Axis{10 * unit}
}

// orZero lets an axis cover a value that may be unknown, since every axis starts at 0.
func orZero(value *float64) float64 {
	return *cmp.Or(value, new(0.0))
}

// At is where a value lies, as an SVG length.
func (a Axis) At(value float64) string {
	return fmt.Sprintf("%.2f%%", a.share(value)*100)
}

func (a Axis) share(value float64) float64 { return min(max(value/a.step/intervals, 0), 1) }

// Ticks are the values to label.
func (a Axis) Ticks() []float64 {
	ticks := make([]float64, intervals+1)
	for i := range ticks {
		ticks[i] = float64(i) * a.step
	}
	return ticks
}
