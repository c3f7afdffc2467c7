package prompt

import (
	"slices"
	"strings"
)

// term is a token of a template, or an opening bracket with all that it holds.
type term struct {
	text  string
	inner terms
}

func (t term) isLiteral() bool { return t.text[0] == '\'' || t.text[0] == '"' }

// terms is an expression, parsed no further than its brackets.
type terms []term

// at returns the text of term i, or "" if there is none.
func (ts terms) at(i int) string {
	if i < 0 || i >= len(ts) {
		return ""
	}
	return ts[i].text
}

// has reports whether any of the tokens is in ts, outside brackets.
func (ts terms) has(tokens ...string) bool {
	return slices.ContainsFunc(ts, func(t term) bool { return slices.Contains(tokens, t.text) })
}

// cut slices ts around the first separator outside brackets.
func (ts terms) cut(separator string) (before, after terms, found bool) {
	for i, t := range ts {
		if t.text == separator && ts.at(i-1) != "." {
			return ts[:i], ts[i+1:], true
		}
	}
	return ts, nil, false
}

func (ts terms) split(separator string) (parts []terms) {
	for more := true; more; {
		var part terms
		part, ts, more = ts.cut(separator)
		parts = append(parts, part)
	}
	return parts
}

// String returns the source of ts, with the filters and methods that we replace renamed.
func (ts terms) String() string {
	var b strings.Builder
	for i, t := range ts {
		previous, text := ts.at(i-1), t.text
		switch {
		case text == "." && ts.at(i+1) == "replace" && ts.at(i+2) == "(":
			text = "|"
		case previous == "|" && isOwnFilter(text), previous == "." && text == "replace" && ts.at(i+1) == "(":
			text = "__" + text
		case previous == "." && slices.Contains(mutators, text):
			text = "__forbidden"
		case text == "is" && previous != "." && (testsForItems(ts.at(i+1)) || ts.at(i+1) == "not" && testsForItems(ts.at(i+2))):
			text = "| default([]) is" // In Python an undefined value passes these tests, as an empty list would.
		case closers[text] != "":
			text += t.inner.String() + closers[text]
		}
		if i > 0 && previous != "." && text != "." {
			b.WriteByte(' ')
		}
		b.WriteString(text)
	}
	return b.String()
}

func testsForItems(test string) bool { return test == "iterable" || test == "sequence" }

// mutators are the library's methods that change a list or a dict. The sandbox of transformers forbids them too.
var mutators = []string{"append", "insert", "pop", "update"}

// operands splits a concatenation, so that its parts can be printed without being joined first.
func (ts terms) operands() []terms {
	if ts.has("if", "or", "and", "not", "in", "is", "==", "!=", "<", ">", "<=", ">=", "-", ",") {
		return []terms{ts}
	}
	if !ts.has("+") {
		return ts.split("~")
	}
	// A sum with a string in it is a concatenation, or else an error.
	parts := ts.split("+")
	isText := func(part terms) bool { return len(part) == 1 && part[0].isLiteral() }
	if slices.ContainsFunc(parts, isText) && !slices.ContainsFunc(parts, func(part terms) bool { return len(part) == 0 }) {
		return parts
	}
	return []terms{ts}
}

// path returns "a" or "a.b" if ts is that variable or member, perhaps sliced and filtered, and else "".
func (ts terms) path() string {
	path := []string{ts.at(0)}
	for i := 1; i < len(ts); i++ {
		switch t := ts[i]; {
		case t.text == "|":
			i++
			if ts.at(i+1) == "(" {
				i++
			}
		case t.text == ".":
			i++
			path = append(path, ts.at(i))
		case t.text == "[" && len(t.inner) == 1 && t.inner[0].isLiteral():
			path = append(path, strings.Trim(t.inner.at(0), `'"`))
		case t.text != "[" || !t.inner.has(":"):
			return ""
		}
	}
	return strings.Join(path, ".")
}

// isReference reports whether ts only names a value or a part of one, and so makes nothing larger.
func (ts terms) isReference() bool {
	return ts.path() != "" && closers[ts.at(0)] == "" && !ts.has("|")
}
