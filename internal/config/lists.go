package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/warmgate/warmgate/internal/human"
)

func backends(c *Config, role Role) kind {
	return kind{
		label: "SPEC",
		clear: func() {
			c.Backends = slices.DeleteFunc(c.Backends, func(b Backend) bool { return b.Role == role })
			c.Lookups = slices.DeleteFunc(c.Lookups, func(l Lookup) bool { return l.Each.Role == role })
		},
		fromMap: backendFromMap,
		set: func(spec string) error {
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

// backendFromMap writes a map as a SPEC. It checks each pair first, while its line is known.
func backendFromMap(pairs []pair) ([]item, error) {
	keys := append([]string{"url"}, backendOptions...)
	var url *item
	var options strings.Builder
	for _, p := range pairs {
		key, err := human.Choose("key", p.key, keys)
		if err != nil {
			return nil, p.blame(err)
		}
		if strings.Contains(p.text, ",") {
			return nil, p.blame(fmt.Errorf("%s cannot hold a comma", key))
		}
		if err := new(Backend).setOption(key, p.text); err != nil {
			return nil, p.blame(err)
		}
		switch {
		case key != "url":
			fmt.Fprintf(&options, ",%s=%s", key, p.text)
		case url == nil:
			url = &p.item
		default:
			return nil, p.blame(errors.New("url is given twice; start each backend with a dash"))
		}
	}
	if url == nil {
		return nil, pairs[0].blame(errors.New("this backend has no url"))
	}
	return []item{{url.origin, url.text + options.String()}}, nil
}

func aliases(field *map[string]string) kind {
	return kind{
		label:   "NAME=MODEL",
		clear:   func() { *field = nil },
		fromMap: aliasesFromMap,
		set: func(text string) error {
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

func aliasesFromMap(pairs []pair) ([]item, error) {
	items := make([]item, len(pairs))
	for i, p := range pairs {
		if strings.Contains(p.key, "=") {
			return nil, p.blame(fmt.Errorf("the name %s cannot hold an equals sign", human.Quote(p.key)))
		}
		items[i] = item{p.origin, p.key + "=" + p.text}
	}
	return items, nil
}

func tokenizers(field *map[string]string) kind {
	return kind{
		label:   "[MODEL=]DIR|HUB_ID[@REV]",
		role:    folderOrName,
		clear:   func() { *field = nil },
		fromMap: aliasesFromMap,
		set: func(text string) error {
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

func inputFiles(field *[]string) kind {
	return kind{
		label: "FILE",
		role:  input,
		clear: func() { *field = nil },
		get:   func() any { return *field },
		set: func(path string) error {
			if path == "" {
				return errors.New("a path is missing")
			}
			*field = append(*field, path)
			return nil
		},
	}
}
