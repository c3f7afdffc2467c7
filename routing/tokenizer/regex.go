package tokenizer

import (
	"errors"
	"fmt"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// A backtracking engine can take exponential time over one match, and quadratic time over many.
const (
	regexTimeout     = 500 * time.Millisecond // for a match
	regexTimePerByte = 2 * time.Microsecond   // for a text, on top of regexTimeout
)

// errRegexTimeout replaces the regex engine's own error, which quotes the text.
var errRegexTimeout = errors.New("the tokenizer's split pattern takes too long on this text")

// A regexBudget is the time that is left for matching, in one call.
type regexBudget time.Duration

func newRegexBudget(textSize int) regexBudget {
	return regexBudget(regexTimeout + time.Duration(textSize)*regexTimePerByte)
}

type regex struct{ *regexp2.Regexp }

func compileRegex(expr string) (regex, error) {
	// In Oniguruma, the reference's engine, ^ and $ always match at line breaks.
	re, err := regexp2.Compile(expr, regexp2.Multiline)
	if err != nil {
		return regex{}, fmt.Errorf("the pattern of a Split: %w", err)
	}
	re.MatchTimeout = regexTimeout
	return regex{re}, nil
}

func (re regex) each(text string, budget *regexBudget, found func(start, end int)) error {
	if *budget <= 0 {
		return errRegexTimeout
	}
	// The engine counts characters, and found wants bytes.
	chars, bytes := 0, 0
	offset := func(char int) int {
		for ; chars < char; chars++ {
			bytes += runeSize(text[bytes:])
		}
		return bytes
	}
	began := time.Now()
	m, err := re.FindRunesMatch([]rune(text))
	for {
		*budget -= regexBudget(time.Since(began))
		if err != nil || *budget <= 0 {
			*budget = 0
			return errRegexTimeout
		}
		if m == nil {
			return nil
		}
		found(offset(m.RuneIndex), offset(m.RuneIndex+m.RuneLength))
		began = time.Now()
		m, err = re.FindNextMatch(m)
	}
}
