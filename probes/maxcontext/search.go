package maxcontext

import (
	"cmp"
	"fmt"
	"math"

	"github.com/warmgate/warmgate/probes/internal/launch"
)

const (
	maxLaunches = 20
	// minLaunchLength is so short that a launch which fails with it did not fail because of its length.
	minLaunchLength = 512
	// fallbackLength is tried where neither the model's limit nor the length that failed is known.
	fallbackLength = 32768
	// launchTolerance ends a bisection by launches at a hundredth of the length.
	launchTolerance = 100
)

// setting is what the search chooses for a launch. A zero leaves the choice to the engine.
type setting struct {
	Utilization float64 `json:"util"`
	Length      int     `json:"length"`
}

// search chooses a row's launches, from the outcomes of those before. It does no I/O.
type search struct {
	utilizations []float64 // the first is in use
	length       int       // of the next launch
	ceiling      int       // the profile's; 0 for none
	limit        int       // the model's; 0 while unknown
	fixed        bool      // the start line takes no length

	launches  int
	good, bad int // the longest launch that worked and the shortest that did not; 0 for none
	halved    bool
	suggested int
	capacity  int
	precision int
	spare     int // reported capacity that an earlier row could not use
	known     knownBounds

	over  bool
	fault *launch.Failure // why it is over without an answer
}

// knownBounds are the lengths that an earlier launch served and crashed on, for an engine that is searched again.
type knownBounds struct{ safe, crashesAt int }

func (s *search) next() setting { return setting{s.utilizations[0], s.length} }

// top is the most that is worth asking for, or 0 if unknown.
func (s *search) top() int { return lower(s.ceiling, s.limit) }

// lower returns the lower of two bounds, where 0 means no bound.
func lower(a, b int) int { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// seed starts the search where a row with fewer users ended, since more users cannot leave more room.
func (s *search) seed(d *rowEvidence) {
	earlier := d.best()
	if d.limitedBy(earlier) == string(died) {
		s.known = earlier.bounds()
	}
	for len(s.utilizations) > 1 && s.utilizations[0] > earlier.Utilization {
		s.utilizations = s.utilizations[1:]
	}
	s.length = earlier.Length
	s.suggested = earlier.Length
	s.limit = cmp.Or(d.ModelLimit, s.limit)
	s.spare = max(earlier.engine.Capacity-earlier.length(), 0)
}

// update takes the outcome of the launch that next chose.
func (s *search) update(o *outcome) {
	s.launches++
	if !s.fixed {
		s.limit = cmp.Or(o.reportedLimit(), s.limit)
	}
	switch {
	case o.failure == nil:
		s.succeeded(o)
	case o.failure.Cause == launch.ContextTooLong:
		s.tooLong(o.failure)
	case o.failure.Cause == launch.OutOfMemory, o.failure.Cause == launch.Crashed:
		if !s.backOff() {
			s.tooLong(o.failure)
		}
	case o.failure.Cause == died:
		if !s.backOff() {
			s.retryBelow(o)
		}
	default:
		s.end(o.failure)
	}
	if !s.over && s.launches == maxLaunches {
		s.end(&launch.Failure{Cause: tooManyLaunches, Detail: fmt.Sprintf("the length was still open after %d launches", maxLaunches)})
	}
}

func (s *search) end(fault *launch.Failure) { s.over, s.fault = true, fault }

// backOff moves to the next lower utilization, at the same length. It reports false if there is none.
func (s *search) backOff() bool {
	if len(s.utilizations) == 1 {
		return false
	}
	s.utilizations = s.utilizations[1:]
	s.good = 0
	s.capacity = 0
	return true
}

// retryBelow launches the same engine again, to search below the request that crashed it.
func (s *search) retryBelow(o *outcome) {
	s.known = knownBounds{safe: o.reached, crashesAt: o.crashesAt}
	if o.crashesAt == 0 {
		s.end(o.failure) // It died of a short prompt, or of several users.
	}
}

func (s *search) tooLong(f *launch.Failure) {
	s.bad = cmp.Or(s.length, s.limit)
	s.suggested = f.SuggestedLength
	if s.bad > 0 && s.suggested >= s.bad {
		s.suggested = 0
	}
	switch {
	case s.good > 0:
		s.goLonger()
	case s.fixed, s.suggested == 0 && s.bad > 0 && s.bad <= minLaunchLength:
		s.end(f)
	case s.suggested > 0:
		s.length = s.suggested
	case s.halved:
		s.length = minLaunchLength // If this fails too, no length helps.
	default:
		s.halved = true
		s.length = max(cmp.Or(s.bad/2, fallbackLength), minLaunchLength)
	}
}

func (s *search) succeeded(o *outcome) {
	s.good = o.length()
	s.capacity = o.engine.Capacity
	s.precision = o.engine.precision()
	ignored := s.fixed || o.Length == 0 || s.good < o.Length
	if ignored || o.reached < s.good-s.precision { // Then a longer launch would serve no more.
		s.end(nil)
		return
	}
	s.goLonger()
}

// goLonger chooses a longer launch than one that worked, or ends the search.
func (s *search) goLonger() {
	above := bracket{good: s.good, bad: s.bad, precision: s.precision}
	if top := s.top(); top > 0 {
		above.bad = lower(s.bad, top+1)
	}
	switch room := lower(s.capacity-s.spare, s.top()); {
	case s.capacity > s.spare && room > s.good+s.precision && above.holds(room): // vLLM reports a block that it keeps for itself.
		s.length = room
	case above.holds(s.suggested):
		s.length = s.suggested
	case s.suggested > 0 || s.good == s.top():
		s.end(nil)
	default:
		s.bisect(above)
	}
}

func (s *search) bisect(above bracket) {
	tolerance := max(s.precision, s.good/launchTolerance)
	if s.good < s.capacity+s.precision { // The reported capacity may be too low, which one launch above it shows.
		above.guesses = append(above.guesses, s.capacity+max(s.precision, s.capacity/launchTolerance))
	}
	if above.bad > 4*s.good { // The tolerance is a ratio, so the geometric mean halves what is left.
		above.guesses = append(above.guesses, int(math.Sqrt(float64(s.good)*float64(above.bad))))
	}
	var open bool
	s.length, open = above.next()
	if !open || above.bad > 0 && above.bad-s.good <= tolerance {
		s.end(nil)
	}
}
