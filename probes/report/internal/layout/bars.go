package layout

import "slices"

// Bars compare lengths with their limits, on one axis.
type Bars struct {
	Title, Unit string
	// The names of a bar's three values, for the legend. An empty one is left out.
	Outer, Inner, Limit string
	Unverified          bool // which draws the outer bars hollow
	Bars                []Bar
}

// Bar is one line of Bars. A value of 0 is not drawn.
type Bar struct {
	Name                string
	Outer, Inner, Limit float64
	Caption             Value
}

// Axis covers every value.
func (b Bars) Axis() Axis {
	most := 0.0
	for _, bar := range b.Bars {
		most = max(most, bar.Outer, bar.Inner, bar.Limit)
	}
	return axisTo(most)
}

func (b Bars) empty() bool { return len(b.Bars) == 0 }

// Intervals show estimates on one axis.
type Intervals struct {
	Title         string
	Ranked        []Interval
	Unranked      []Interval // drawn hollow, under UnrankedTitle
	UnrankedTitle string
}

// Interval is a mean, and its bounds if it has any.
type Interval struct {
	Name      Value
	Mean      float64
	Low, High *float64
	Caption   string
}

// Axis covers every bound.
func (v Intervals) Axis() Axis {
	most := 0.0
	for _, interval := range slices.Concat(v.Ranked, v.Unranked) {
		most = max(most, interval.Mean, orZero(interval.High))
	}
	return axisTo(most)
}

func (v Intervals) empty() bool { return len(v.Ranked)+len(v.Unranked) == 0 }
