package inference

// PriorityScale is how an engine reads a request's priority. The zero value is a scale that is not known.
type PriorityScale struct {
	// Step, added to a priority, gives one that goes sooner.
	Step float64
	// Default is the priority of a request that names none, unless UnsetGoesLast.
	Default       float64
	UnsetGoesLast bool
}

// Limit returns the priority to send for a client that asked for one, or false if none is to be sent.
// The most that a client gets is the default, or one step above it if mayRaise.
func (s PriorityScale) Limit(asked float64, mayRaise bool) (priority float64, send bool) {
	isAbove := func(ceiling float64) bool { return (asked-ceiling)*s.Step > 0 }
	switch {
	case s.Step == 0:
		return 0, false
	case !mayRaise:
		return asked, !s.UnsetGoesLast && !isAbove(s.Default)
	case isAbove(s.Default + s.Step):
		return s.Default + s.Step, true
	default:
		return asked, true
	}
}
