package openai

import (
	"net/http"

	"github.com/warmgate/warmgate/inference"
)

// MaxDepth bounds the nesting of a request. Tool schemas reach about 30 levels.
const MaxDepth = 256

// scanner checks a body's structure in one pass, with no recursion.
type scanner struct {
	body      []byte
	depth     int
	isObject  [MaxDepth + 1]bool     // by depth
	positions [MaxDepth + 1]position // by depth
	next      position               // of the value that comes next

	// Where the open members of the top two levels start: no deeper one is read or dropped.
	open     [3]member
	inside   bool // the members inside the open top-level member may be dropped
	elements int  // of the open top-level member, if it is an array
	view     *View
	// dropTemplates is set for the scan that View.DropTemplates makes.
	dropTemplates bool
	own           bool // nothing is dropped
	// scope is set for the scan that View.Confine makes.
	scope *Scope
}

type member struct {
	comma         int // the comma before it, or 0
	keyAt         int
	key           []byte
	valueAt       int
	anyKept       bool // an earlier member of its object is still there
	droppedBefore int  // the view's count as the member began
}

func (s *scanner) run() *inference.Error {
	b := s.body
	i := skipSpace(b, 0)
	if i == len(b) || b[i] != '{' {
		return s.malformed(i, "a JSON object")
	}
	s.next = inRequest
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
			s.isObject[s.depth], s.positions[s.depth] = c == '{', s.next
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
			if s.next >= inMedia {
				s.view.noteMedia(s.next, b[start:i])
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
	s.next = s.positions[s.depth]
	if !s.isObject[s.depth] {
		if s.depth == 2 {
			s.elements++
		}
		return i, nil
	}
	if i == len(b) || b[i] != '"' {
		return 0, s.malformed(i, "a quoted key")
	}
	keyEnd, escaped := skipShortString(b, i)
	if keyEnd < 0 {
		return 0, s.malformed(len(b), "the end of a key")
	}
	colon := skipSpace(b, keyEnd)
	if colon == len(b) || b[colon] != ':' {
		return 0, s.malformed(colon, "a colon")
	}
	valueAt := skipSpace(b, colon+1)
	if s.next == elsewhere && !s.watched() {
		return valueAt, nil
	}
	key := b[i+1 : keyEnd-1]
	if escaped {
		key = unescapeKey(b[i:keyEnd])
	}
	s.next = s.next.of(key)
	if s.next == atMediaID || s.next == atMediaHash {
		s.noteMediaID(valueAt)
	}
	if s.watched() {
		s.open[s.depth] = member{comma, i, key, valueAt, comma != 0 && s.open[s.depth].anyKept, s.view.Dropped}
	}
	if s.depth == 1 {
		s.inside, s.elements, s.open[2].anyKept = hasRouterOnlyMembers(key), 0, false
	}
	return valueAt, nil
}

// watched reports whether the keys of the open container matter.
func (s *scanner) watched() bool {
	return s.depth == 1 || s.depth == 2 && s.inside && s.isObject[2]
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
	drop := !s.own && s.drops(m, end)
	if m.comma != 0 && (drop || !m.anyKept) {
		s.body[m.comma] = ' '
	}
	if drop {
		for i := m.keyAt; i < end; i++ {
			s.body[i] = ' '
		}
		s.view.Dropped = m.droppedBefore + 1 // It counts once, whatever was dropped inside it.
		return nil
	}
	m.anyKept = true
	if s.depth > 1 {
		return nil
	}
	s.view.countSequences(m.key, s.body[m.valueAt:end], s.elements)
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
