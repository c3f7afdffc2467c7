package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/internal/human"
)

func backends(c *Config, role Role) setting.Value {
	return setting.Value{
		Label: "SPEC",
		Clear: func() {
			c.Backends = slices.DeleteFunc(c.Backends, func(b Backend) bool { return b.Role == role })
			c.Lookups = slices.DeleteFunc(c.Lookups, func(l Lookup) bool { return l.Each.Role == role })
		},
		FromMap: backendFromMap,
		Store: func(spec string) error {
			if isLookup(spec) {
				return c.addLookup(role, spec)
			}
			return c.addBackend(role, spec)
		},
	}
}

func (c *Config) addBackend(role Role, spec string) error {
	b, err := ParseReplica(role, spec)
	if err != nil {
		return err
	}
	for _, other := range c.Backends {
		if other.URL() == b.URL() {
			return listedTwice(b.URL(), other.Role, role)
		}
		if other.Name == b.Name {
			return fmt.Errorf("%s and %s are both named %q", other.URL(), b.URL(), b.Name)
		}
	}
	c.Backends = append(c.Backends, b)
	return nil
}

func (c *Config) addLookup(role Role, spec string) error {
	l, err := ParseLookup(role, spec)
	if err != nil {
		return err
	}
	for _, other := range c.Lookups {
		if other.String() == l.String() {
			return listedTwice(l.String(), other.Each.Role, role)
		}
	}
	c.Lookups = append(c.Lookups, l)
	return nil
}

func listedTwice(url string, first, second Role) error {
	if first != second {
		return fmt.Errorf("%s is listed in two roles", url)
	}
	return fmt.Errorf("%s is listed twice; to send it more requests, give it a weight", url)
}

// backendFromMap rewrites a map as a SPEC. It checks each entry first, while its line is known.
func backendFromMap(entries []setting.Entry) ([]setting.Node, error) {
	keys := append([]string{"url"}, backendOptions...)
	var url *setting.Node
	var options strings.Builder
	for _, e := range entries {
		key, err := human.Choose("key", e.Key.Text, keys)
		if err != nil {
			return nil, e.Value.Wrap(err)
		}
		if strings.Contains(e.Value.Text, ",") {
			return nil, e.Value.Errorf("%s cannot hold a comma", key)
		}
		if err := new(Backend).setOption(key, e.Value.Text); err != nil {
			return nil, e.Value.Wrap(err)
		}
		switch {
		case key != "url":
			fmt.Fprintf(&options, ",%s=%s", key, e.Value.Text)
		case url == nil:
			url = &e.Value
		default:
			return nil, e.Value.Errorf("url is given twice; start each backend with a dash")
		}
	}
	if url == nil {
		return nil, entries[0].Value.Errorf("this backend has no url")
	}
	url.Text += options.String()
	return []setting.Node{*url}, nil
}

func aliases(field *map[string]string) setting.Value {
	return setting.Value{
		Label:   "NAME=MODEL",
		Clear:   func() { *field = nil },
		FromMap: assignmentsFromMap,
		Store: func(text string) error {
			name, model, _ := strings.Cut(text, "=")
			name, model = strings.TrimSpace(name), strings.TrimSpace(model)
			if name == "" || model == "" || strings.ContainsFunc(name+model, unicode.IsControl) {
				return fmt.Errorf("%s is not NAME=MODEL", human.Quote(text))
			}
			if strings.Contains(model, "=") && strings.Contains(model, ",") {
				return fmt.Errorf("%s looks like several aliases; give each separately", human.Quote(text))
			}
			if _, taken := (*field)[name]; taken {
				return fmt.Errorf("%s is given twice", human.Quote(name))
			}
			if *field == nil {
				*field = map[string]string{}
			}
			(*field)[name] = model
			return nil
		},
	}
}

// assignmentsFromMap rewrites each entry of a map as KEY=VALUE.
func assignmentsFromMap(entries []setting.Entry) ([]setting.Node, error) {
	items := make([]setting.Node, len(entries))
	for i, e := range entries {
		if strings.Contains(e.Key.Text, "=") {
			return nil, e.Value.Errorf("the name %s cannot hold an equals sign", human.Quote(e.Key.Text))
		}
		items[i] = e.Value
		items[i].Text = e.Key.Text + "=" + e.Value.Text
	}
	return items, nil
}

func tokenizers(field *map[string]string) setting.Value {
	return setting.Value{
		Label:   "[MODEL=]DIR|HUB_ID[@REV]",
		Path:    setting.FolderOrID,
		Clear:   func() { *field = nil },
		FromMap: assignmentsFromMap,
		Store: func(text string) error {
			model, source, named := strings.Cut(text, "=")
			if !named {
				model, source = "", text
			}
			model, source = strings.TrimSpace(model), strings.TrimSpace(source)
			if source == "" || named && model == "" {
				return fmt.Errorf("%s is not a folder or hub id, with or without MODEL= before it", human.Quote(text))
			}
			if _, taken := (*field)[model]; taken {
				return errors.New("two tokenizers are given for the same model; write each as MODEL=DIR")
			}
			if *field == nil {
				*field = map[string]string{}
			}
			(*field)[model] = source
			return nil
		},
	}
}

func inputFiles(field *[]string) setting.Value {
	return setting.Value{
		Label: "FILE",
		Path:  setting.InputPath,
		Clear: func() { *field = nil },
		Get:   func() any { return *field },
		Store: func(path string) error {
			if path == "" {
				return errors.New("a path is missing")
			}
			*field = append(*field, path)
			return nil
		},
	}
}
