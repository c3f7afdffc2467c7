package result

import (
	"fmt"
	"slices"
	"strconv"
)

// These limit the figures in a file. `serve --capacity` acts on the figures, so a typo must not get through.
const (
	maxTokens   = 1_000_000_000 // of one request
	maxRequests = 10_000_000    // at once, or a second
	maxGPUs     = 1_000_000
	maxFigure   = 1_000_000_000_000_000
)

func checkRange[N int | float64](at string, value, limit N) error {
	if value < 0 || value > limit {
		return &valueError{at, fmt.Sprintf("out of range: %.100s is %v, and must be from 0 to %s", at, value, strconv.FormatFloat(float64(limit), 'f', -1, 64))}
	}
	return nil
}

func checkKnownRange[N int | float64](at string, value *N, limit N) error {
	if value == nil {
		return nil
	}
	return checkRange(at, *value, limit)
}

func checkWord[W ~string](at, what string, word W, words ...W) error {
	switch {
	case word == "":
		return &valueError{at, at + " is missing"}
	case !slices.Contains(words, word):
		return &valueError{at, fmt.Sprintf("unknown %s %.60q: it must be one of %q", what, word, words)}
	}
	return nil
}

func checkStatus(at, status string) error {
	switch {
	case status == "":
		return &valueError{at, at + " is missing"}
	case OutcomeOf(status) == "":
		return &valueError{at, fmt.Sprintf("unknown status word %.60q: it must start with PASS, PARTIAL, BLOCKED, DEFERRED or FAIL", status)}
	}
	return nil
}

// checkEach returns the first error in a list.
func checkEach[T any](at string, items []T, check func(item T, at string) error) error {
	for i, item := range items {
		if err := check(item, fmt.Sprint(at, "/", i)); err != nil {
			return err
		}
	}
	return nil
}

func (g Gate) check(at string) error {
	return checkWord(at+"/verdict", "verdict", g.Verdict, Passed, Failed, CouldNotTell, Unchecked)
}

func (a Attempt) check(at string) error {
	if a.Outcome == "" { // It was interrupted.
		return nil
	}
	return checkWord(at+"/outcome", "outcome", a.Outcome, Outcomes...)
}
