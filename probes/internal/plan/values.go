package plan

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/warmgate/warmgate/internal/human"
)

// parseOperand reads a value that goes on a command line, where it must not turn into a flag.
func parseOperand(text string) (string, error) {
	switch {
	case strings.HasPrefix(text, "-"):
		return "", errors.New("it starts with a dash, so a program would take it for a flag")
	case strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return "", fmt.Errorf("%s holds a control character", human.Quote(text))
	}
	return text, nil
}

// safeName allows names as long as the hub's longest model name. Two of them still fit in a file name.
var safeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,95}$`)

func parseFileName(text string) (string, error) {
	if !safeName.MatchString(text) {
		return "", fmt.Errorf("%s is not safe as a file name; use up to 96 letters, digits, dots, dashes and underscores, starting with a letter or digit", human.Quote(text))
	}
	return text, nil
}

// countUpTo returns a parser of whole numbers from 1 to limit.
func countUpTo(limit int) func(string) (int, error) {
	return func(text string) (int, error) {
		count, err := human.ParseCount(text, 1)
		if count > limit {
			return 0, fmt.Errorf("%d is more than %d", count, limit)
		}
		return count, err
	}
}

func parseUtilization(text string) (float64, error) {
	share, err := human.ParseShare(text)
	if err == nil && share == 0 {
		err = errors.New("must be more than 0; leave it out for the engine's default")
	}
	return share, err
}
