package plan

import (
	"fmt"

	"github.com/goccy/go-yaml/ast"

	"github.com/warmgate/warmgate/internal/human"
)

// A node is a YAML value, with its aliases and merges resolved.
type node struct {
	file string
	line int
	key  string // that it stands under, for errors

	shape   ast.NodeType // SequenceType, MappingType, or the type that YAML gives a scalar
	text    string       // a scalar as it was written, so that a revision 1e10 stays one
	quoted  bool
	items   []node
	entries []entry

	weight int // with every alias written out
}

type entry struct{ key, value node }

func (n node) isList() bool   { return n.shape == ast.SequenceType }
func (n node) isMap() bool    { return n.shape == ast.MappingType }
func (n node) isNull() bool   { return n.shape == ast.NullType }
func (n node) isScalar() bool { return !n.isList() && !n.isMap() && !n.isNull() }

func (n node) errorf(format string, args ...any) error { return n.blame(fmt.Errorf(format, args...)) }

// blame puts n's place before an error, if there is one.
func (n node) blame(err error) error {
	switch {
	case err == nil:
		return nil
	case n.key == "":
		return fmt.Errorf("%s:%d: %w", n.file, n.line, err)
	case !safeName.MatchString(n.key):
		return fmt.Errorf("%s:%d: %s: %w", n.file, n.line, human.Quote(n.key), err)
	}
	return fmt.Errorf("%s:%d: %s: %w", n.file, n.line, n.key, err)
}

// get returns the value of a map's key.
func (n node) get(key string) (value node, found bool) {
	for _, e := range n.entries {
		if e.key.text == key {
			return e.value, true
		}
	}
	return node{}, false
}

// elements returns a list's items. One value stands for a list of one, and none for an empty list.
func (n node) elements() []node {
	if !n.isList() && !n.isNull() {
		return []node{n}
	}
	items := make([]node, len(n.items))
	for i, item := range n.items {
		item.key = n.key
		items[i] = item
	}
	return items
}

// pairs returns a map's entries. No value stands for an empty map.
func (n node) pairs() ([]entry, error) {
	if !n.isMap() && !n.isNull() {
		return nil, n.errorf(`expected lines of "key: value", with a space after the colon`)
	}
	return n.entries, nil
}
