package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/warmgate/warmgate/internal/human"
)

// A pair is one entry of a YAML map of scalars.
type pair struct {
	key string
	item
}

// yamlFile is the path of the file being read.
type yamlFile string

func (f yamlFile) at(t *token.Token) origin { return origin(human.Place(string(f), t)) }

func readYAML(path string) (layer, error) {
	text, err := human.ReadText(path)
	if err != nil {
		return nil, err
	}
	// An editor empties a file before it writes; a reload just then must not drop every setting.
	if strings.TrimSpace(text) == "" {
		return nil, fmt.Errorf("%s is empty", path)
	}
	return yamlFile(path).layer(text)
}

func (f yamlFile) layer(text string) (layer, error) {
	l := layer{}
	body, err := human.YAML{File: string(f), MaxDepth: 8}.Parse(text)
	if err != nil || body == nil {
		return l, err
	}
	top, ok := body.(*ast.MappingNode)
	if !ok {
		return nil, f.at(body.GetToken()).blame(errors.New(`expected lines of "key: value", with a space after the colon`))
	}
	lines := map[string]int{}
	for _, entry := range top.Values {
		key := entry.Key.GetToken()
		s, err := settingFor(key.Value)
		if err != nil {
			return nil, f.at(key).blame(err)
		}
		if first, repeated := lines[s.name]; repeated {
			return nil, f.at(key).blame(fmt.Errorf("%s is already set on line %d", s.name, first))
		}
		lines[s.name] = key.Position.Line
		if s.kind.isList() && entry.Value.Type() == ast.NullType {
			continue // Every item is commented out, which is not the deliberate [].
		}
		if l[s.name], err = f.items(s, entry.Value); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func settingFor(key string) (setting, error) {
	for _, name := range secretVariables {
		if human.Fold(variable(key)) == human.Fold(name) {
			return setting{}, fmt.Errorf("secrets do not belong in this file; set %s, or name a file with %s", name, fileSetting(name))
		}
	}
	all := new(draft).settings()
	names := make([]string, len(all))
	for i, s := range all {
		names[i] = s.name
	}
	name, err := human.Choose("key", key, names)
	if err != nil {
		return setting{}, err
	}
	return all[slices.Index(names, name)], nil
}

func (f yamlFile) items(s setting, value ast.Node) ([]item, error) {
	nodes := []ast.Node{value}
	if list, ok := value.(*ast.SequenceNode); ok && s.kind.isList() {
		nodes = list.Values
	}
	var items []item
	for _, node := range nodes {
		more, err := f.element(s, node)
		if err != nil {
			return nil, err
		}
		items = append(items, more...)
	}
	return items, nil
}

func (f yamlFile) element(s setting, node ast.Node) ([]item, error) {
	mapping, ok := node.(*ast.MappingNode)
	if !ok || s.kind.fromMap == nil {
		it, err := f.scalar(s, node)
		return []item{it}, err
	}
	var pairs []pair
	for _, entry := range mapping.Values {
		key, err := f.scalar(s, entry.Key)
		if err != nil {
			return nil, err
		}
		value, err := f.scalar(s, entry.Value)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, pair{key.text, value})
	}
	if len(pairs) == 0 {
		return nil, nil
	}
	return s.kind.fromMap(pairs)
}

// scalar keeps a value as it was written, so that a model named 1.10 does not become 1.1.
func (f yamlFile) scalar(s setting, node ast.Node) (item, error) {
	it := item{origin: f.at(node.GetToken()) + origin(": "+s.name)}
	switch node := node.(type) {
	case *ast.NullNode:
		return it, it.blame(errors.New("a value is missing"))
	case *ast.LiteralNode:
		it.text = node.Value.Value
	case ast.ScalarNode:
		it.text = node.GetToken().Value
	default:
		return it, it.blame(errors.New("expected a single value, not a list or a map"))
	}
	if strings.ContainsRune(it.text, '\ufffd') {
		return it, it.blame(errors.New("the value is not UTF-8; save the file as UTF-8"))
	}
	it.text = strings.TrimSpace(it.text)
	standardOutput := s.kind.role == output && it.text == "-"
	if s.kind.role == folderOrName {
		at := strings.IndexByte(it.text, '=') + 1
		if strings.HasPrefix(it.text[at:], ".") {
			folder, err := filepath.Abs(filepath.Join(filepath.Dir(string(f)), it.text[at:]))
			it.text = it.text[:at] + folder
			return it, err
		}
	} else if s.kind.role != notAFile && it.text != "" && !standardOutput && !filepath.IsAbs(it.text) {
		it.text = filepath.Join(filepath.Dir(string(f)), it.text)
	}
	return it, nil
}
