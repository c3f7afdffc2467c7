package maxcontext

const (
	// maxLength is the longest length that is ever requested.
	longest = 1 << 24
	// firstUnboundedLength is where doubling starts, if no bound is known.
	firstLeap = 4096
	// cautiousDivisor splits the gap instead of 2 when a failure costs a restart, so that each failure narrows the gap
	// by this factor.
	waryShare = 8
)

// bracket is a bisection for the longest length that passes.
type bracket struct {
	good, bad int // bad is 0 while no bound is known
	grain     int
	guesses   []int // tried before bisecting, where they lie between good and bad
	wary      bool  // a failure may crash the engine
}

func (b *bracket) holds(length int) bool {
	return length > b.good && length <= longest && (b.bad == 0 || length < b.bad)
}

// next returns the length to try. It reports false once the limit is known to within the precision.
func (b *bracket) next() (length int, open bool) {
	if b.good >= longest || b.bad > 0 && b.bad-b.good <= b.grain {
		return 0, false
	}
	for _, guess := range b.guesses {
		if b.holds(guess) {
			return guess, true
		}
	}
	if b.bad == 0 || b.bad > longest {
		return min(max(2*b.good, firstLeap), longest), true
	}
	step := (b.bad - b.good) / 2
	if b.wary {
		step = (b.bad - b.good) / waryShare
	}
	return (b.good + max(step, b.grain)) / b.grain * b.grain, true
}

func (b *bracket) learn(length int, passed bool) {
	if passed {
		b.good = length
	} else {
		b.bad = length
	}
}
