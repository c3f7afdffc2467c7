package layout

import (
	"fmt"
	"math"
	"strings"

	"github.com/warmgate/warmgate/probes/result"
)

// Plots stand side by side.
type Plots []Plot

func (p Plots) empty() bool { return len(p) == 0 }

// Plot has curves over the same steps.
type Plot struct {
	Title, XName, YUnit string
	Steps               []Step // from left to right
	Curves              []Curve
	HorizontalRules     []Rule // at a value of y
	VerticalRules       []Rule // at a value of x
}

// Step is a value of x, with a sign above it if it has an outcome.
type Step struct {
	X       float64
	Outcome result.Outcome
}

// Curve has a value for each step. Nil leaves a gap. Style, from 0 to 3, picks its dashes and its marker.
type Curve struct {
	Name  string
	Style int
	Y     []*float64
}

// Rule is a labelled line across a plot.
type Rule struct {
	Name string
	At   float64
}

// Marker is the outline of the curve's points.
func (c Curve) Marker() string {
	return [...]string{
		"M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "M-3.5-3.5h7v7h-7z", "M0-5l4.5 8h-9z", "M0-5l5 5l-5 5l-5-5z",
	}[c.Style]
}

// The frame of a plot within its viewBox, as in charts.html.
const plotLeft, plotRight, plotTop, plotBottom = 62, 500, 40, 260

// logFrom is the ratio of values beyond which a linear axis would flatten the low ones, which are those that matter.
const logFrom = 50

// A frame places values in a plot.
type frame struct {
	x, y         Axis
	Log          bool
	lowest, span float64 // of a logarithmic axis, in powers of ten
}

// Frame fits the axes to all that is drawn. A linear one starts at 0.
func (p Plot) Frame() frame { //nolint:revive // Only the template calls it.
	widest, least, most := 0.0, math.Inf(1), 0.0
	for _, step := range p.Steps {
		widest = max(widest, step.X)
	}
	for _, rule := range p.VerticalRules {
		widest = max(widest, rule.At)
	}
	cover := func(y *float64) {
		if y != nil {
			least, most = min(least, *y), max(most, *y)
		}
	}
	for _, curve := range p.Curves {
		for _, y := range curve.Y {
			cover(y)
		}
	}
	for _, rule := range p.HorizontalRules {
		cover(&rule.At)
	}
	f := frame{x: axisTo(widest), y: axisTo(most * 1.05), Log: least >= 1e-3 && most > logFrom*least && most < 1e16}
	if f.Log {
		f.lowest = math.Log10(least / 1.5)
		f.span = math.Log10(most*1.5) - f.lowest
	}
	return f
}

// X is where a value lies in the viewBox.
func (f frame) X(value float64) float64 {
	return tenths(plotLeft + f.x.share(value)*(plotRight-plotLeft))
}

// Y is where a value lies in the viewBox.
func (f frame) Y(value float64) float64 {
	share := f.y.share(value)
	if f.Log {
		share = (math.Log10(value) - f.lowest) / f.span
	}
	return tenths(plotBottom - share*(plotBottom-plotTop))
}

func tenths(value float64) float64 { return math.Round(value*10) / 10 }

// OnTheRight says that a label must stand to the left of a value.
func (f frame) OnTheRight(value float64) bool { return f.x.share(value) > 0.5 }

// XTicks are the values to label.
func (f frame) XTicks() []float64 { return f.x.Ticks() }

// YTicks are the values to label.
func (f frame) YTicks() (ticks []float64) {
	if !f.Log {
		return f.y.Ticks()
	}
	factors := []float64{1, 3}
	if f.span > 5 {
		factors = factors[:1]
	}
	for power := math.Floor(f.lowest); power <= f.lowest+f.span; power++ {
		for _, factor := range factors {
			if at := power + math.Log10(factor); f.lowest <= at && at <= f.lowest+f.span {
				ticks = append(ticks, factor*math.Pow(10, power))
			}
		}
	}
	return ticks
}

// Path joins a curve's points, but not across a gap.
func (f frame) Path(steps []Step, c Curve) string {
	var path strings.Builder
	command := "M"
	for i, y := range c.Y {
		if y == nil {
			command = "M"
			continue
		}
		fmt.Fprint(&path, command, f.X(steps[i].X), f.Y(*y))
		command = "L"
	}
	return path.String()
}
