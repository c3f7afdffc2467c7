package layout

import "fmt"

// Timeline shows when workers started and became ready.
type Timeline []TimelineRow

// TimelineRow is one worker's times, in seconds. Started is nil if it is unknown, and Ready if the worker never became
// ready.
type TimelineRow struct {
	Name           string
	Started, Ready *float64
}

// Caption gives the row's times in words.
func (l TimelineRow) Caption() string {
	switch {
	case l.Ready == nil:
		return "never ready"
	case l.Started == nil || *l.Started == 0:
		return Seconds(*l.Ready)
	default:
		return Seconds(*l.Started) + " to " + Seconds(*l.Ready)
	}
}

// Seconds shows a time to about three digits.
func Seconds(s float64) string {
	if s >= 100 && s < 1e9 {
		return fmt.Sprintf("%.0f s", s)
	}
	return fmt.Sprintf("%.3g s", s)
}

// Axis covers the latest time.
func (l Timeline) Axis() Axis {
	latest := 0.0
	for _, row := range l {
		latest = max(latest, orZero(row.Started), orZero(row.Ready))
	}
	return axisTo(latest)
}

func (l Timeline) empty() bool { return len(l) == 0 }
