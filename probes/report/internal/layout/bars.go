package layout

// drawn is part of every chart that a terminal leaves to the tables beside it.
type drawn struct{}

func (drawn) writeText(*terminal) {}

// Bars compare lengths with their limits, on one axis.
type Bars struct {
	drawn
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
	drawn
	Title   string
	Ranked  []Interval
	Apart   []Interval // drawn hollow, under ApartAs
	ApartAs string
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
	for _, group := range [][]Interval{v.Ranked, v.Apart} {
		for _, interval := range group {
			most = max(most, interval.Mean)
			if interval.High != nil {
				most = max(most, *interval.High)
			}
		}
	}
	return axisTo(most)
}

func (v Intervals) empty() bool { return len(v.Ranked)+len(v.Apart) == 0 }
