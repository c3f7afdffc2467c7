package plan

import (
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/warmgate/warmgate/internal/human"
)

const (
	maxDepth = 24 // room for a JSON schema in extra-body
	// A value weighs its text and nodeWeight. Aliases can make a few lines weigh gigabytes.
	maxWeight  = 8 << 20
	nodeWeight = 32
)

// tree turns one file's syntax into nodes.
type tree struct {
	file    string
	anchors map[string]node
}

func parseTree(file, text string) (node, error) {
	body, err := human.YAML{File: file, MaxDepth: maxDepth, Anchors: true}.Parse(text)
	if err != nil || body == nil {
		return node{file: file, line: 1, shape: ast.NullType}, err
	}
	return tree{file, map[string]node{}}.resolve(body)
}

func (t tree) resolve(syntax ast.Node) (n node, err error) {
	at := syntax.GetToken()
	n = node{file: t.file, line: at.Position.Line, shape: syntax.Type(), weight: nodeWeight}
	switch syntax := syntax.(type) {
	case *ast.AnchorNode:
		// It is known only once it is whole, so no value can hold itself.
		n, err = t.resolve(syntax.Value)
		t.anchors[syntax.Name.GetToken().Value] = n
	case *ast.AliasNode:
		name := syntax.Value.GetToken().Value
		target, known := t.anchors[name]
		if !known {
			return n, n.errorf("no anchor named %s ends above this alias; if the * is text, put the value in quotes", human.Quote(name))
		}
		target.line = n.line
		return target, nil
	case *ast.SequenceNode:
		err = t.fillList(&n, syntax)
	case *ast.MappingNode:
		err = t.fillMap(&n, syntax)
	case *ast.LiteralNode:
		n.text, n.quoted = syntax.Value.Value, true
	case ast.ScalarNode:
		n.text, n.quoted = at.Value, at.Type == token.SingleQuoteType || at.Type == token.DoubleQuoteType
	default:
		err = n.errorf("invalid YAML: expected a value")
	}
	if err == nil && strings.ContainsRune(n.text, '\ufffd') {
		err = n.errorf("the value is not UTF-8; save the file as UTF-8")
	}
	n.weight += len(n.text)
	return n, err
}

// child resolves a part of parent, and adds its weight.
func (t tree) child(parent *node, syntax ast.Node) (node, error) {
	n, err := t.resolve(syntax)
	parent.weight += n.weight
	if err == nil && parent.weight > maxWeight {
		err = n.errorf("with its aliases written out, the plan is larger than %d MiB", maxWeight>>20)
	}
	return n, err
}

func (t tree) fillList(n *node, syntax *ast.SequenceNode) error {
	for _, value := range syntax.Values {
		item, err := t.child(n, value)
		if err != nil {
			return err
		}
		n.items = append(n.items, item)
	}
	return nil
}

func (t tree) fillMap(n *node, syntax *ast.MappingNode) error {
	lines := map[string]int{}
	var merged []node
	for _, pair := range syntax.Values {
		key, err := t.child(n, pair.Key)
		if err != nil {
			return err
		}
		if first, repeated := lines[key.text]; repeated {
			return key.errorf("%s is already set on line %d", human.Quote(key.text), first)
		}
		lines[key.text] = key.line
		value, err := t.child(n, pair.Value)
		if err != nil {
			return err
		}
		value.key = key.text
		if key.shape == ast.MergeKeyType {
			merged = value.elements()
		} else {
			n.entries = append(n.entries, entry{key, value})
		}
	}
	// A map's own keys beat merged ones, and an earlier merge beats a later one.
	for _, source := range merged {
		if !source.isMap() {
			return source.errorf("only maps can be merged")
		}
		for _, e := range source.entries {
			if _, set := lines[e.key.text]; !set {
				lines[e.key.text] = e.key.line
				n.entries = append(n.entries, e)
			}
		}
	}
	return nil
}
