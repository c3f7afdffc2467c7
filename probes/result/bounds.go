package result

import (
	"fmt"
	"slices"
	"strconv"
)

// The most that a file may claim. `serve --capacity` acts on these, so a slip of the pen must not pass.
const (
	maxTokens   = 1_000_000_000 // of one request
	maxRequests = 10_000_000    // at once, or a second
	maxGPUs     = 1_000_000
	maxFigure   = 1_000_000_000_000_000
)

func checkRange[N int | float64](at string, value, most N) error {
	if value < 0 || value > most {
		return &flawError{at, fmt.Sprintf("out of range: %.100s is %v, and must be from 0 to %s", at, value, strconv.FormatFloat(float64(most), 'f', -1, 64))}
	}
	return nil
}

func checkKnownRange[N int | float64](at string, value *N, most N) error {
	if value == nil {
		return nil
	}
	return checkRange(at, *value, most)
}

func checkWord(at, what, word string, words ...string) error {
	switch {
	case word == "":
		return &flawError{at, at + " is missing"}
	case !slices.Contains(words, word):
		return &flawError{at, fmt.Sprintf("unknown %s %.60q: it must be one of %q", what, word, words)}
	}
	return nil
}

// checkEach returns the first flaw in a list.
func checkEach[T any](at string, items []T, check func(item T, at string) error) error {
	for i, item := range items {
		if err := check(item, fmt.Sprint(at, "/", i)); err != nil {
			return err
		}
	}
	return nil
}

func (a Attempt) check(at string) error {
	if a.Outcome != "" && !slices.Contains(Outcomes, a.Outcome) {
		return &flawError{at + "/outcome", fmt.Sprintf("unknown outcome %.60q: it must be one of %v", a.Outcome, Outcomes)}
	}
	return nil
}
