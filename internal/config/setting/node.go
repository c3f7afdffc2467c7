package setting

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/warmgate/warmgate/internal/human"
)

// Node is a YAML value and its line, with aliases and merges resolved.
type Node struct {
	Line int
	Key  string // the key that errors name
	Text string // a scalar exactly as written, so that a model named 1.10 does not become 1.1

	file    string
	kind    ast.NodeType
	quoted  bool
	items   []Node
	entries []Entry
	size    int // in bytes, with every alias expanded
}

// Entry is one key of a map, and its value.
type Entry struct{ Key, Value Node }

// IsList reports whether n is a YAML sequence.
func (n Node) IsList() bool { return n.kind == ast.SequenceType }

// IsMap reports whether n is a YAML mapping.
func (n Node) IsMap() bool { return n.kind == ast.MappingType }

// IsNull reports whether n is null, as the value of a key with nothing after it is.
func (n Node) IsNull() bool { return n.kind == ast.NullType }

// IsScalar reports whether n is a single value other than null.
func (n Node) IsScalar() bool { return !n.IsList() && !n.IsMap() && !n.IsNull() }

// plainKey matches a key that an error can show without quotes.
var plainKey = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,95}$`)

// Place is "FILE:LINE: key", or "FILE:LINE" for a node with no key.
func (n Node) Place() string {
	place := fmt.Sprintf("%s:%d", n.file, n.Line)
	switch {
	case n.Key == "":
		return place
	case plainKey.MatchString(n.Key):
		return place + ": " + n.Key
	}
	return place + ": " + human.Quote(n.Key)
}

// Wrap puts n's place before err. It returns nil for nil.
func (n Node) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", n.Place(), err)
}

// Errorf returns an error that starts with n's place.
func (n Node) Errorf(format string, args ...any) error { return n.Wrap(fmt.Errorf(format, args...)) }

// Scalar returns the text of a single value, and an error for anything else.
func (n Node) Scalar() (string, error) {
	switch {
	case n.IsNull():
		return "", n.Errorf("a value is missing")
	case n.IsMap():
		return "", n.Errorf(`expected a single value, not a map; put text with braces or ": " in quotes, as in "{port}"`)
	case n.IsList():
		return "", n.Errorf("expected a single value, not a list")
	}
	return n.Text, nil
}

// Items returns a list's items. A single value counts as a list of one, and null as an empty list.
func (n Node) Items() []Node {
	if !n.IsList() && !n.IsNull() {
		return []Node{n}
	}
	items := slices.Clone(n.items)
	for i := range items {
		items[i].Key = n.Key
	}
	return items
}

// Entries returns a map's entries, and refuses a key that is given twice. Null counts as an empty map.
func (n Node) Entries() ([]Entry, error) {
	lines := map[string]int{}
	for _, e := range n.entries {
		if first, repeated := lines[e.Key.Text]; repeated {
			return nil, e.Key.repeats(first)
		}
		lines[e.Key.Text] = e.Key.Line
	}
	return n.AllEntries()
}

// AllEntries is Entries for a caller that reports repeated keys in its own words.
func (n Node) AllEntries() ([]Entry, error) {
	if !n.IsMap() && !n.IsNull() {
		return nil, n.Errorf(`expected lines of "key: value", with a space after the colon`)
	}
	return n.entries, nil
}

func (n Node) repeats(firstLine int) error {
	return n.Errorf("%s is already set on line %d", human.Quote(n.Text), firstLine)
}

// Get returns the value of a map's key.
func (n Node) Get(key string) (value Node, found bool) {
	for _, e := range n.entries {
		if e.Key.Text == key {
			return e.Value, true
		}
	}
	return Node{}, false
}

// WithoutExtensions drops the keys that start with "x-". As in a Compose file, they are a place for anchors.
func (n Node) WithoutExtensions() Node {
	n.entries = slices.DeleteFunc(slices.Clone(n.entries), func(e Entry) bool { return strings.HasPrefix(e.Key.Text, "x-") })
	return n
}

// Find returns the first key or value, at any depth, whose text matches.
func (n Node) Find(matches func(string) bool) (Node, bool) {
	children := slices.Clone(n.items)
	for _, e := range n.entries {
		children = append(children, e.Key, e.Value)
	}
	for _, child := range children {
		if match, found := child.Find(matches); found {
			return match, true
		}
	}
	return n, matches(n.Text)
}
