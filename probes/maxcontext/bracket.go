package maxcontext

const (
	// maxLength is the longest length that is ever requested.
	maxLength = 1 << 24
	// firstUnboundedLength is where doubling starts, if no bound is known.
	firstUnboundedLength = 4096
	// cautiousDivisor splits the gap instead of 2 when a failure costs a restart, so that each failure narrows the gap
	// by this factor.
	cautiousDivisor = 8
)

// bracket is a bisection for the longest length that passes.
type bracket struct {
	good, bad int // bad is 0 while no bound is known
	precision int
	guesses   []int // tried before bisecting, where they lie between good and bad
	cautious  bool  // a failure may crash the engine
}

func (b *bracket) holds(length int) bool {
	return length > b.good && length <= maxLength && (b.bad == 0 || length < b.bad)
}

// next returns the length to try. It reports false once the limit is known to within the precision.
func (b *bracket) next() (length int, open bool) {
	if b.good >= maxLength || b.bad > 0 && b.bad-b.good <= b.precision {
		return 0, false
	}
	for _, guess := range b.guesses {
		if b.holds(guess) {
			return guess, true
		}
	}
	if b.bad == 0 || b.bad > maxLength {
		return min(max(2*b.good, firstUnboundedLength), maxLength), true
	}
	step := (b.bad - b.good) / 2
	if b.cautious {
		step = (b.bad - b.good) / cautiousDivisor
	}
	return (b.good + max(step, b.precision)) / b.precision * b.precision, true
}

func (b *bracket) update(length int, passed bool) {
	if passed {
		b.good = length
	} else {
		b.bad = length
	}
}
