package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/internal/human"
)

func readYAML(path string) (layer, error) {
	text, err := human.ReadText(path)
	if err != nil {
		return nil, err
	}
	// An editor empties a file before it writes; a reload just then must not drop every setting.
	if strings.TrimSpace(text) == "" {
		return nil, fmt.Errorf("%s is empty", path)
	}
	return parseYAML(path, text)
}

func parseYAML(path, text string) (layer, error) {
	root, err := setting.ParseYAML(path, text)
	if err != nil {
		return nil, err
	}
	// A tool that renders the file may write a lone null, and a reload must not then drop every setting.
	if root.IsNull() && root.Text != "" {
		return nil, root.Errorf("the file holds only %s, and no settings", root.Text)
	}
	entries, err := root.WithoutExtensions().AllEntries()
	if err != nil {
		return nil, err
	}
	l := layer{}
	lines := map[string]int{}
	for _, e := range entries {
		s, err := settingFor(e.Key.Text)
		if err != nil {
			return nil, e.Key.Wrap(err)
		}
		if first, repeated := lines[s.name]; repeated {
			return nil, e.Key.Errorf("%s is already set on line %d", s.name, first)
		}
		lines[s.name] = e.Key.Line
		if s.value.IsList() && e.Value.IsNull() {
			continue // Every item is commented out, which is not the deliberate [].
		}
		e.Value.Key = s.name
		if l[s.name], err = yamlItems(s.value, e.Value, filepath.Dir(path)); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func settingFor(key string) (definition, error) {
	for _, name := range secretVariables {
		if human.Fold(variable(key)) == human.Fold(name) {
			return definition{}, fmt.Errorf("secrets do not belong in this file; set %s, or name a file with %s", name, fileSetting(name))
		}
	}
	all := new(builder).settings()
	names := make([]string, len(all))
	for i, s := range all {
		names[i] = s.name
	}
	name, err := human.Choose("key", key, names)
	if err != nil {
		return definition{}, err
	}
	return all[slices.Index(names, name)], nil
}

// yamlItems turns a setting's YAML value into the items that its flag would be given.
func yamlItems(v setting.Value, n setting.Node, dir string) (items []item, err error) {
	elements := []setting.Node{n}
	if v.IsList() {
		elements = n.Items()
	}
	for _, element := range elements {
		scalars := []setting.Node{element}
		switch {
		case element.IsMap() && v.FromMap != nil:
			scalars, err = flattenMap(v, element)
		case element.IsMap() && v.FromTree != nil:
			scalars, err = v.FromTree(element)
		}
		if err != nil {
			return nil, err
		}
		for _, scalar := range scalars {
			text, err := scalar.Scalar()
			if err != nil {
				return nil, err
			}
			if text, err = resolvePath(v.Path, strings.TrimSpace(text), dir); err != nil {
				return nil, scalar.Wrap(err)
			}
			items = append(items, item{origin(scalar.Place()), text})
		}
	}
	return items, nil
}

// flattenMap checks that a map holds only single values, and rewrites it with v.FromMap.
func flattenMap(v setting.Value, n setting.Node) ([]setting.Node, error) {
	entries, err := n.AllEntries()
	if len(entries) == 0 {
		return nil, err
	}
	entries = slices.Clone(entries) // An alias shares them with its anchor.
	for i := range entries {
		for _, part := range []*setting.Node{&entries[i].Key, &entries[i].Value} {
			part.Key = n.Key
			if _, err := part.Scalar(); err != nil {
				return nil, err
			}
			part.Text = strings.TrimSpace(part.Text)
		}
	}
	return v.FromMap(entries)
}

// resolvePath resolves a relative path against dir, the folder of the file that names it.
func resolvePath(kind setting.PathKind, text, dir string) (string, error) {
	switch {
	case kind == setting.FolderOrID:
		start := strings.IndexByte(text, '=') + 1 // after any MODEL=
		if !strings.HasPrefix(text[start:], ".") {
			return text, nil
		}
		folder, err := filepath.Abs(filepath.Join(dir, text[start:]))
		return text[:start] + folder, err
	case kind == setting.NotAPath, text == "", filepath.IsAbs(text):
		return text, nil
	case kind == setting.OutputPath && text == "-": // standard output
		return text, nil
	}
	return filepath.Join(dir, text), nil
}
