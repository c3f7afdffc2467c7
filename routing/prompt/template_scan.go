package prompt

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// maxTagTokens bounds how deep the library's parser and evaluator recurse within one tag.
const maxTagTokens = 2048

// tag is a statement, or something that is printed: an expression, or text as a string literal.
type tag struct {
	keyword string // empty if terms is printed
	terms   terms
}

var (
	newlines     = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	literalText  = strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	tagOpening   = regexp.MustCompile(`\{[{%#][-+]?`)
	rawClosing   = regexp.MustCompile(`\{%[-+]?\s*endraw\s*[-+]?%\}`)
	tokenPattern = regexp.MustCompile(`(?s)^(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\d+[eE][-+]?\d+|\w+|\*\*|//|[=!<>]=|[-+*/%~|.,:=<>()[\]{}])`)
	closers      = map[string]string{"(": ")", "[": "]", "{": "}"}
)

// scanner splits a template into tags, trimming its text as Jinja does with trim_blocks and lstrip_blocks.
type scanner struct {
	source string
	at     int
	tokens int // in the current tag
	tags   []tag
}

func scan(source string) ([]tag, error) {
	s := scanner{source: strings.TrimSuffix(newlines.Replace(source), "\n")}
	for s.at < len(s.source) {
		if err := s.next(); err != nil {
			return nil, fmt.Errorf("line %d: %w", 1+strings.Count(s.source[:s.at], "\n"), err)
		}
	}
	return s.tags, nil
}

// next reads up to the end of the next tag.
func (s *scanner) next() error {
	span := tagOpening.FindStringIndex(s.rest())
	if span == nil {
		s.text(len(s.rest()), "{{")
		return nil
	}
	opening := s.rest()[span[0]:span[1]]
	s.text(span[0], opening)
	s.at += len(opening)

	if opening[1] == '#' {
		n := strings.Index(s.rest(), "#}")
		if n < 0 {
			return errors.New("a comment is not closed")
		}
		s.at += n + len("#}")
		s.trimAfter(true)
		return nil
	}
	closer := "}}"
	isBlock := opening[1] == '%'
	if isBlock {
		closer = "%}"
	}
	s.tokens = 0
	list, err := s.terms(closer, 0)
	switch {
	case err != nil:
		return err
	case len(list) == 0:
		return errors.New("a tag is empty")
	case !isBlock:
		s.tags = append(s.tags, tag{terms: list})
	case list[0].text == "raw":
		return s.raw()
	default:
		s.tags = append(s.tags, tag{keyword: list[0].text, terms: list[1:]})
	}
	s.trimAfter(isBlock)
	return nil
}

func (s *scanner) raw() error {
	s.trimAfter(false)
	span := rawClosing.FindStringIndex(s.rest())
	if span == nil {
		return errors.New("a raw block is not closed")
	}
	s.text(span[0], strings.TrimRight(s.rest()[span[0]:span[0]+3], "e \t\n"))
	s.at += span[1] - span[0]
	s.trimAfter(true)
	return nil
}

// text consumes the n bytes of text before a tag, and trims them as the tag's opening demands.
func (s *scanner) text(n int, opening string) {
	text := s.rest()[:n]
	switch opening {
	case "{{-", "{%-", "{#-":
		text = strings.TrimRightFunc(text, isPythonSpace)
	case "{%", "{#":
		line := strings.LastIndexByte(text, '\n') + 1
		startsLine := line > 0 || s.at == 0 || s.source[s.at-1] == '\n'
		if startsLine && strings.TrimFunc(text[line:], isPythonSpace) == "" {
			text = text[:line]
		}
	}
	s.at += n
	if text != "" {
		s.tags = append(s.tags, tag{terms: terms{{text: "'" + literalText.Replace(text) + "'"}}})
	}
}

// trimAfter skips the white space that Jinja removes after the tag just read.
func (s *scanner) trimAfter(isBlock bool) {
	switch sign := s.source[s.at-3]; {
	case sign == '-':
		s.skipSpace()
	case isBlock && sign != '+':
		s.consume("\n")
	}
}

// terms reads tokens up to and including closer.
func (s *scanner) terms(closer string, depth int) (list terms, err error) {
	for {
		s.skipSpace()
		if s.consume(closer) || depth == 0 && (s.consume("-"+closer) || s.consume("+"+closer)) {
			return list, nil
		}
		t := term{text: tokenPattern.FindString(s.rest())}
		s.tokens++
		switch {
		case t.text == "" || t.text == ")" || t.text == "]" || t.text == "}":
			return nil, fmt.Errorf("%q is missing", closer)
		case s.tokens > maxTagTokens || depth > maxNesting:
			return nil, errors.New("a tag is too long or too deeply nested")
		case strings.HasPrefix(t.text, "__"):
			return nil, fmt.Errorf("the name %s is reserved", t.text)
		}
		s.at += len(t.text)
		if inner := closers[t.text]; inner != "" {
			if t.inner, err = s.terms(inner, depth+1); err != nil {
				return nil, err
			}
		}
		list = append(list, t)
	}
}

func (s *scanner) rest() string { return s.source[s.at:] }

func (s *scanner) skipSpace() {
	s.at = len(s.source) - len(strings.TrimLeftFunc(s.rest(), isPythonSpace))
}

func (s *scanner) consume(prefix string) bool {
	found := strings.HasPrefix(s.rest(), prefix)
	if found {
		s.at += len(prefix)
	}
	return found
}
