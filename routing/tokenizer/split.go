package tokenizer

import (
	"errors"
	"strings"
)

// A behavior says what becomes of the delimiters that a Split finds.
type behavior string

const (
	removed            behavior = "Removed"
	isolated           behavior = "Isolated"
	contiguous         behavior = "Contiguous"
	mergedWithPrevious behavior = "MergedWithPrevious"
	mergedWithNext     behavior = "MergedWithNext"
)

// A pattern calls found with the bounds of each of its matches in text.
type pattern interface {
	each(text string, budget *regexBudget, found func(start, end int)) error
}

type literal string

func (l literal) each(text string, _ *regexBudget, found func(start, end int)) error {
	for end := 0; ; {
		i := strings.Index(text[end:], string(l))
		if i < 0 {
			return nil
		}
		end += i + len(l)
		found(end-len(l), end)
	}
}

// A split is the general stage, for the patterns and behaviors that have no scanner.
type split struct {
	pattern  pattern
	behavior behavior
	invert   bool // the gaps between matches are the delimiters
}

func newSplit(c *component) (stage, error) {
	switch c.Behavior {
	case removed, isolated, contiguous, mergedWithPrevious, mergedWithNext:
	default:
		return nil, unsupported("Split with behavior %q", c.Behavior)
	}
	if c.Pattern.Literal != "" {
		return split{literal(c.Pattern.Literal), c.Behavior, c.Invert}, nil
	}
	if c.Pattern.Regex == "" {
		return nil, errors.New("a Split has no pattern")
	}
	// Some files spell out a line break that others escape.
	escaped := strings.NewReplacer("\r", `\r`, "\n", `\n`).Replace(c.Pattern.Regex)
	if s, ok := scanners[escaped]; ok && (c.Behavior == isolated || c.Behavior == removed && c.Invert && s.gapless) {
		return s, nil
	}
	re, err := compileRegex(c.Pattern.Regex)
	return split{re, c.Behavior, c.Invert}, err
}

// joins reports whether two neighbouring parts of a text go into one piece, given which are delimiters.
func (s split) joins(previous, current bool) bool {
	switch s.behavior {
	case contiguous:
		return previous == current
	case mergedWithPrevious:
		return !previous && current
	case mergedWithNext:
		return previous && !current
	default:
		return false
	}
}

func (s split) chain(e *encoder, next sink) sink {
	return func(text string, at position) {
		var (
			start, end int  // of the piece so far
			delimiter  bool // whether its last part is one
		)
		flush := func() {
			if start < end && (s.behavior != removed || !delimiter) {
				next(text[start:end], at)
			}
			if start = end; start > 0 {
				at = inside
			}
		}
		extend := func(to int, isDelimiter bool) {
			if !s.joins(delimiter, isDelimiter) {
				flush()
			}
			end, delimiter = to, isDelimiter
		}
		err := s.pattern.each(text, &e.budget, func(from, to int) {
			if end < from {
				extend(from, s.invert)
			}
			extend(to, !s.invert)
		})
		if err != nil {
			e.err = err
			return
		}
		if end < len(text) {
			extend(len(text), s.invert)
		}
		flush()
	}
}

func (s split) atBoundary(at boundary) (boundary, cutEffect) {
	l, ok := s.pattern.(literal)
	switch {
	case !ok || s.invert || strings.ContainsRune(string(l), at.left):
		return at, cutUnsafe
	case !strings.ContainsRune(string(l), at.right):
		return at, cutNeutral
	case string(l) == string(at.right) && s.behavior != mergedWithPrevious:
		return at, cutByStage
	default:
		return at, cutUnsafe
	}
}
