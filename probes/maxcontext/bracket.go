package maxcontext

const (
	// longest is the most that is ever asked for.
	longest = 1 << 24
	// firstLeap is where doubling starts, if no bound is known.
	firstLeap = 4096
	// waryShare is the part of the gap that a step takes when a failure costs a restart. Each then narrows it that much.
	waryShare = 8
)

// bracket closes in on the longest length that passes.
type bracket struct {
	good, bad int // bad is 0 while no bound is known
	grain     int
	guesses   []int // tried before bisecting, where they lie between good and bad
	wary      bool
}

func (b *bracket) holds(length int) bool {
	return length > b.good && length <= longest && (b.bad == 0 || length < b.bad)
}

// next is the length to try, unless the limit is known to within a grain.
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
