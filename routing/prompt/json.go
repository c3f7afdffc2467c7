package prompt

import (
	"bytes"
	"iter"

	"github.com/warmgate/warmgate/internal/openai"
)

// raw is one JSON value, read in place. It is empty where a field is missing.
type raw []byte

func (r raw) isString() bool { return len(r) >= 2 && r[0] == '"' }
func (r raw) isArray() bool  { return len(r) > 0 && r[0] == '[' }
func (r raw) isObject() bool { return len(r) > 0 && r[0] == '{' }
func (r raw) isNumber() bool { return len(r) > 0 && '0' <= r[0] && r[0] <= '9' }

// given reports whether r is neither missing nor null, which engines treat alike.
func (r raw) given() bool { return len(r) > 0 && r[0] != 'n' }

// is reports whether r is the string s, written without escapes.
func (r raw) is(s string) bool { return r.isString() && string(r[1:len(r)-1]) == s }

// or returns r as a boolean, or otherwise if it is not one.
func (r raw) or(otherwise bool) bool {
	return string(r) == "true" || otherwise && string(r) != "false"
}

// field returns the last member of that name, as Python's decoder does.
func (r raw) field(name string) (found raw) {
	for key, value := range openai.Members(r) {
		if string(key) == name {
			found = value
		}
	}
	return found
}

// elements yields the values of an array, and nothing if r is not one.
func (r raw) elements() iter.Seq[raw] {
	return func(yield func(raw) bool) {
		if !r.isArray() {
			return
		}
		for rest := r[1:]; ; {
			n := rest.elementEnd()
			if n < 0 {
				return
			}
			if element := bytes.TrimSpace(rest[:n]); len(element) == 0 || !yield(element) {
				return
			}
			rest = rest[n+1:]
		}
	}
}

// members is openai.Members for a chat. It also lists the elements of "messages" as it steps over them,
// which spares reading nearly the whole body twice.
func (r raw) members(messages *[]raw) iter.Seq2[[]byte, raw] {
	return func(yield func([]byte, raw) bool) {
		for rest := r; ; {
			opening := bytes.IndexByte(rest, '"')
			if opening < 0 {
				return
			}
			closing := rest.closingQuote(opening)
			if closing < 0 {
				return
			}
			key, listed := rest[opening+1:closing], 0
			rest = bytes.TrimLeft(rest[closing+1:], ": \t\r\n")
			if string(key) == "messages" {
				*messages, listed = rest.list()
			}
			n := rest[listed:].elementEnd()
			if n < 0 || !yield(key, bytes.TrimSpace(rest[:listed+n])) {
				return
			}
			rest = rest[listed+n:]
		}
	}
}

// list returns the elements of the array at the start of r, and its length in bytes.
// It returns nothing if there are over maxValues.
func (r raw) list() (elements []raw, length int) {
	if !r.isArray() {
		return nil, 0
	}
	for length = 1; r[length-1] != ']'; {
		n := r[length:].elementEnd()
		if n < 0 || len(elements) == maxValues {
			return nil, 0
		}
		if element := bytes.TrimSpace(r[length : length+n]); len(element) > 0 {
			elements = append(elements, element)
		}
		length += n + 1
	}
	return elements, length
}

// elementEnd returns the index of the comma or bracket that ends the element at the start of r, or -1.
func (r raw) elementEnd() int {
	for i, depth := 0, 0; i < len(r); i++ {
		switch r[i] {
		case '"':
			if i = r.closingQuote(i); i < 0 {
				return -1
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth < 0 {
				return i
			}
		case ',':
			if depth == 0 {
				return i
			}
		}
	}
	return -1
}

// closingQuote returns the index of the quote that closes the one at i, or -1.
func (r raw) closingQuote(i int) int {
	for {
		n := bytes.IndexByte(r[i+1:], '"')
		if n < 0 {
			return -1
		}
		i += n + 1
		escaped := false
		for j := i - 1; r[j] == '\\'; j-- {
			escaped = !escaped
		}
		if !escaped {
			return i
		}
	}
}

// tokenID reads r as a token id.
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
