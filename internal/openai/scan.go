package openai

import (
	"net/http"

	"github.com/warmgate/warmgate/inference"
)

// MaxDepth bounds the nesting of a request. Tool schemas reach about 30 levels.
const MaxDepth = 256

// scanner checks a body's structure in one pass, with no recursion.
type scanner struct {
	body     []byte
	depth    int
	isObject [MaxDepth + 1]bool // by depth

	// Where the open members of the top two levels start: deeper keys mean nothing to a router.
	open    [3]member
	inExtra bool // the open top-level member is extraArguments
	view    *View
}

type member struct {
	comma   int // the comma before it, or 0
	keyAt   int
	key     []byte
	valueAt int
	anyKept bool // an earlier member of its object is still there
}

func (s *scanner) run() *inference.Error {
	b := s.body
	i := skipSpace(b, 0)
	if i == len(b) || b[i] != '{' {
		return s.malformed(i, "a JSON object")
	}
	for {
		// A value starts at i.
		if i == len(b) {
			return s.malformed(i, "a value")
		}
		start := i
		switch c := b[i]; c {
		case '{', '[':
			s.depth++
			if s.depth > MaxDepth {
				return inference.Errorf(http.StatusBadRequest, "json_too_deep", "The body nests deeper than %d levels, at byte %d.", MaxDepth, i)
			}
			s.isObject[s.depth] = c == '{'
			if i = skipSpace(b, i+1); i == len(b) || b[i] != s.closer() {
				var err *inference.Error
				if i, err = s.enter(i, 0); err != nil {
					return err
				}
				continue
			}
			s.depth, i = s.depth-1, i+1
		case '"':
			if i = skipString(b, i); i < 0 {
				return s.malformed(len(b), "the end of a string")
			}
		default:
			if i = skipScalar(b, i); i < 0 {
				return s.malformed(start, "a value")
			}
		}
		var err *inference.Error
		if i, err = s.leave(i); err != nil || s.depth == 0 {
			return err
		}
	}
}

func (s *scanner) closer() byte {
	if s.isObject[s.depth] {
		return '}'
	}
	return ']'
}

// enter steps over a member's key, if the open container is an object, and returns where its value starts.
func (s *scanner) enter(i, comma int) (int, *inference.Error) {
	b := s.body
	if !s.isObject[s.depth] {
		return i, nil
	}
	if i == len(b) || b[i] != '"' {
		return 0, s.malformed(i, "a quoted key")
	}
	keyEnd := skipString(b, i)
	if keyEnd < 0 {
		return 0, s.malformed(len(b), "the end of a key")
	}
	colon := skipSpace(b, keyEnd)
	if colon == len(b) || b[colon] != ':' {
		return 0, s.malformed(colon, "a colon")
	}
	valueAt := skipSpace(b, colon+1)
	if s.watched() {
		key := unescapeKey(b[i:keyEnd])
		s.open[s.depth] = member{comma, i, key, valueAt, comma != 0 && s.open[s.depth].anyKept}
		s.inExtra = s.depth > 1 || string(key) == extraArguments
	}
	return valueAt, nil
}

// watched reports whether the keys of the open container matter.
func (s *scanner) watched() bool {
	return s.depth == 1 || s.depth == 2 && s.inExtra && s.isObject[2]
}

// leave goes on from the end of a value, closing containers, to where the next value starts.
func (s *scanner) leave(end int) (int, *inference.Error) {
	b := s.body
	for ; s.depth > 0; s.depth-- {
		if s.watched() {
			if err := s.memberEnds(end); err != nil {
				return 0, err
			}
		}
		i := skipSpace(b, end)
		switch {
		case i < len(b) && b[i] == ',':
			return s.enter(skipSpace(b, i+1), i)
		case i == len(b) || b[i] != s.closer():
			return 0, s.malformed(i, "a comma or "+string(s.closer()))
		}
		end = i + 1
	}
	if end = skipSpace(b, end); end < len(b) {
		return 0, s.malformed(end, "nothing more")
	}
	return end, nil
}

// memberEnds reads the open member into the view, or overwrites it with spaces if only a router may set it.
// That moves no other byte, and takes one pass however many copies there are.
func (s *scanner) memberEnds(end int) *inference.Error {
	m := &s.open[s.depth]
	drop := s.view.routerOnly(m.key)
	if m.comma != 0 && (drop || !m.anyKept) {
		s.body[m.comma] = ' '
	}
	if drop {
		for i := m.keyAt; i < end; i++ {
			s.body[i] = ' '
		}
		s.view.Dropped++
		return nil
	}
	m.anyKept = true
	if s.depth > 1 {
		return nil
	}
	return s.view.set(m.key, s.body, m.valueAt, end)
}

// unescapeKey unescapes as the engine will. One that cannot be unescaped equals no key that matters here.
func unescapeKey(quoted []byte) []byte {
	const longestEscaped = 6 * 64
	if len(quoted) > longestEscaped {
		return nil
	}
	if key, ok := Text(quoted); ok {
		return key
	}
	return nil
}

func (s *scanner) malformed(at int, expected string) *inference.Error {
	if at >= len(s.body) {
		return inference.Errorf(http.StatusBadRequest, "invalid_json", "The body is not valid JSON: it ends after %d bytes, where %s is expected.", len(s.body), expected)
	}
	return inference.Errorf(http.StatusBadRequest, "invalid_json", "The body is not valid JSON: expected %s at byte %d.", expected, at)
}
