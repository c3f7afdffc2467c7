package setting

import (
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/warmgate/warmgate/internal/human"
)

const (
	// maxExpandedSize bounds a short file with its aliases expanded, since a few lines can expand to gigabytes.
	maxExpandedSize = 8 << 20
	// nodeOverhead is what each node counts towards that size, besides its text.
	nodeOverhead = 32
	// A long file may expand to maxExpansion times its length.
	maxExpansion = 32
)

// ParseYAML reads the one document in text. An error reads "FILE:LINE: cause".
// The library's own decoder is not used because it loses lines and rewrites scalars such as 1.10.
func ParseYAML(file, text string) (Node, error) {
	r := reader{file: file, anchors: map[string]Node{}, maxSize: max(maxExpandedSize, maxExpansion*len(text))}
	body, err := r.parse(text)
	if err != nil || body == nil {
		return Node{file: file, Line: 1, kind: ast.NullType}, err
	}
	return r.resolve(body)
}

// reader turns one file's syntax tree into nodes.
type reader struct {
	file    string
	anchors map[string]Node
	maxSize int
}

// at returns an empty node on the line of t.
func (r reader) at(t *token.Token) Node {
	if t == nil {
		return Node{file: r.file, Line: 1}
	}
	return Node{file: r.file, Line: t.Position.Line}
}

func (r reader) resolve(syntax ast.Node) (n Node, err error) {
	t := syntax.GetToken()
	n = r.at(t)
	n.kind = syntax.Type()
	n.size = nodeOverhead
	switch syntax := syntax.(type) {
	case *ast.AnchorNode:
		// The anchor is registered after its value is resolved, so no value can contain itself.
		n, err = r.resolve(syntax.Value)
		r.anchors[syntax.Name.GetToken().Value] = n
		return n, err
	case *ast.AliasNode:
		name := syntax.Value.GetToken().Value
		target, known := r.anchors[name]
		if !known {
			return n, n.Errorf("no anchor named %s ends above this alias; if the * is text, put the value in quotes", human.Quote(name))
		}
		target.Line = n.Line
		return target, nil
	case *ast.SequenceNode:
		err = r.fillList(&n, syntax)
	case *ast.MappingNode:
		err = r.fillMap(&n, syntax)
	case *ast.LiteralNode:
		n.Text = syntax.Value.Value
		n.quoted = true
	case ast.ScalarNode:
		n.Text = t.Value
		n.quoted = t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType
	default:
		err = n.Errorf("invalid YAML: expected a value")
	}
	if strings.ContainsRune(n.Text, '\ufffd') {
		err = n.Errorf("the value is not UTF-8; save the file as UTF-8")
	}
	n.size += len(n.Text)
	return n, err
}

// child resolves a part of parent, and adds its size to the parent's.
func (r reader) child(parent *Node, syntax ast.Node) (Node, error) {
	n, err := r.resolve(syntax)
	parent.size += n.size
	if err == nil && parent.size > r.maxSize {
		err = n.Errorf("with its aliases written out, the file is larger than %d MiB", r.maxSize>>20)
	}
	return n, err
}

func (r reader) fillList(n *Node, syntax *ast.SequenceNode) error {
	for _, value := range syntax.Values {
		item, err := r.child(n, value)
		if err != nil {
			return err
		}
		n.items = append(n.items, item)
	}
	return nil
}

func (r reader) fillMap(n *Node, syntax *ast.MappingNode) error {
	var merge *Entry
	for _, pair := range syntax.Values {
		key, err := r.child(n, pair.Key)
		if err != nil {
			return err
		}
		value, err := r.child(n, pair.Value)
		if err != nil {
			return err
		}
		value.Key = key.Text
		switch {
		case key.kind != ast.MergeKeyType:
			n.entries = append(n.entries, Entry{key, value})
		case merge != nil:
			return key.repeats(merge.Key.Line)
		default:
			merge = &Entry{key, value}
		}
	}
	if merge == nil {
		return nil
	}
	return n.merge(merge.Value.Items())
}

// merge adds the entries of other maps. A map's own keys beat merged ones, and an earlier source beats a later one.
func (n *Node) merge(sources []Node) error {
	present := map[string]bool{}
	for _, e := range n.entries {
		present[e.Key.Text] = true
	}
	for _, source := range sources {
		if !source.IsMap() {
			return source.Errorf("only maps can be merged")
		}
		entries, err := source.Entries()
		if err != nil {
			return err
		}
		for _, e := range entries {
			if !present[e.Key.Text] {
				present[e.Key.Text] = true
				n.entries = append(n.entries, e)
			}
		}
	}
	return nil
}
