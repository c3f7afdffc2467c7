package tokenizer

import (
	"strings"
	"unicode/utf8"
)

// The functions here return the length of the match at the start of a text that is not empty, or 0.

// prefix is [^\r\n\p{L}\p{N}]. A word may start with one such character.
const prefix = ^(newline | letter | number)

func matchGPT2(text string) int {
	if n := matchContraction(text, false); n > 0 {
		return n
	}
	switch c, end := classAt(text, skipOneSpace(text)); {
	case c&letter != 0:
		return skip(text, end, letter)
	case c == number:
		return skip(text, end, number)
	case c&^space != 0:
		return skip(text, end, mark|symbol|other)
	}
	return leaveLastSpace(text, skip(text, 0, space))
}

// plainWords matches the patterns that descend from GPT-4's.
type plainWords struct {
	letters class
	digits  int
}

func (p plainWords) match(text string) int {
	if n := matchContraction(text, true); n > 0 {
		return n
	}
	c, end := classAt(text, 0)
	if c == number {
		return matchDigits(text, p.digits)
	}
	if c != newline {
		if n := skip(text, end, p.letters); n > end || c&p.letters != 0 {
			return n
		}
	}
	return matchSymbols(text, (mark|symbol|other)&^p.letters, "\r\n")
}

// casedWords matches the patterns that descend from GPT-4o's, which end a word before a capital.
type casedWords struct {
	contractions bool
	digits       int
}

func (p casedWords) match(text string) int {
	c, end := classAt(text, 0)
	if c == number {
		return matchDigits(text, p.digits)
	}
	start := 0
	if c&prefix != 0 {
		start = end
	}
	n, capitals := casedWord(text, start)
	switch {
	case n > start:
	case c == mark: // not a prefix after all, but a word by itself
		n = end
	case capitals > start:
		n = capitals
	default:
		return matchSymbols(text, mark|symbol|other, "\r\n/")
	}
	if p.contractions && n < len(text) {
		n += matchContraction(text[n:], true)
	}
	return n
}

// casedWord returns where capitals and then at least one small letter end, and where the capitals alone
// do. Both are i if there are none. Marks and letters without case count as either.
func casedWord(text string, i int) (word, capitals int) {
	const either = caseless | mark
	for word = i; ; {
		c, end := classAt(text, i)
		switch {
		case c == lower:
			return skip(text, end, lower|either), i
		case c&either != 0:
			word = end
		case c != upper:
			return word, i
		}
		i = end
	}
}

func matchDeepSeek(text string) int {
	c, end := classAt(text, 0)
	if c == symbol && text[0] < utf8.RuneSelf {
		n := 1
		for n < len(text) && text[n] < utf8.RuneSelf && classes[text[n]]&letter != 0 {
			n++
		}
		if n > 1 {
			return n
		}
	}
	if c&(newline|symbol) == 0 {
		if n := skip(text, end, letter|mark); n > end || c&(letter|mark) != 0 {
			return n
		}
	}
	return matchSymbols(text, symbol, "\r\n")
}

func matchCJK(text string) int {
	for i, r := range text {
		if (r < 0x4e00 || r > 0x9fa5) && (r < 0x3040 || r > 0x30ff) {
			return i
		}
	}
	return len(text)
}

func matchDigits(text string, limit int) int {
	n := 0
	for range limit {
		c, end := classAt(text, n)
		if c != number {
			break
		}
		n = end
	}
	return n
}

func matchContraction(text string, anyCase bool) int {
	if text[0] != '\'' {
		return 0
	}
	return contractionLength(text, anyCase)
}

func contractionLength(text string, anyCase bool) int {
	for _, c := range [...]string{"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"} {
		if head := text[:min(len(c), len(text))]; head == c || anyCase && strings.EqualFold(head, c) {
			return len(c)
		}
	}
	if longS := "'ſ"; anyCase && strings.HasPrefix(text, longS) { // folds to s, but is longer
		return len(longS)
	}
	return 0
}

// matchSymbols is the end that most patterns share: ` ?[symbols]+[trailers]*|\s*[\r\n]+|\s+(?!\S)|\s+`.
func matchSymbols(text string, symbols class, trailers string) int {
	start := skipOneSpace(text)
	if n := skip(text, start, symbols); n > start {
		for n < len(text) && strings.IndexByte(trailers, text[n]) >= 0 {
			n++
		}
		return n
	}
	end := skip(text, 0, space)
	for n := end; n > 0; n-- {
		if b := text[n-1]; b == '\n' || b == '\r' {
			return n
		}
	}
	return leaveLastSpace(text, end)
}

// leaveLastSpace is `\s+(?!\S)|\s+`, given where the white space ends.
func leaveLastSpace(text string, end int) int {
	if _, size := utf8.DecodeLastRuneInString(text[:end]); size < end && end < len(text) {
		return end - size
	}
	return end
}

func skipOneSpace(text string) int {
	if text[0] == ' ' {
		return 1
	}
	return 0
}
