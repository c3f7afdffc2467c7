package prompt

import (
	"iter"

	"github.com/warmgate/warmgate/internal/openai"
)

// raw is one JSON value, read in place. It is empty if a field is missing.
type raw []byte

func (r raw) isString() bool { return len(r) >= 2 && r[0] == '"' }
func (r raw) isArray() bool  { return len(r) > 0 && r[0] == '[' }
func (r raw) isObject() bool { return len(r) > 0 && r[0] == '{' }
func (r raw) isNumber() bool { return len(r) > 0 && '0' <= r[0] && r[0] <= '9' }

// isSet reports whether r is neither missing nor null. Engines treat those two alike.
func (r raw) isSet() bool { return len(r) > 0 && r[0] != 'n' }

// is reports whether r is the string s, written without escapes.
func (r raw) is(s string) bool { return r.isString() && string(r[1:len(r)-1]) == s }

// hasText reports whether r is a string that is not empty.
func (r raw) hasText() bool { return r.isString() && len(r) > len(`""`) }

// word returns the text of a string, and "" for any other value.
func (r raw) word() string {
	text, _ := openai.Text(r)
	return string(text)
}

// or returns r, or fallback if r is missing or null.
func (r raw) or(fallback raw) raw {
	if r.isSet() {
		return r
	}
	return fallback
}

// boolOr returns r as a boolean, or fallback if r is not one.
func (r raw) boolOr(fallback bool) bool {
	return string(r) == "true" || fallback && string(r) != "false"
}

// field returns a member of an object, or nil if it is missing or null.
func (r raw) field(name string) raw { return openai.Member(r, name) }

// elements yields the elements of an array, and nothing if r is not one.
func (r raw) elements() iter.Seq[[]byte] { return openai.Elements(r) }

// list returns the elements of an array, unless there are too many.
func (r raw) list() (elements [][]byte, err error) {
	for element := range r.elements() {
		if len(elements) == maxValues {
			return nil, errTooComplex
		}
		elements = append(elements, element)
	}
	return elements, nil
}

// tokenID reads r as a token id. It allocates no error for a value that is not one, as strconv would.
func (r raw) tokenID() (id uint32, ok bool) {
	if len(r) == 0 || len(r) > 9 {
		return 0, false
	}
	for _, c := range r {
		if c < '0' || c > '9' {
			return 0, false
		}
		id = id*10 + uint32(c-'0')
	}
	return id, true
}
