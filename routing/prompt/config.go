package prompt

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/warmgate/warmgate/internal/openai"
)

// maxConfig bounds a settings file. The largest real ones, which list thousands of added tokens, are about 1 MiB.
const maxConfig = 16 << 20

// config is what transformers reads from the files beside tokenizer.json.
type config struct {
	specials  map[string]jinja.Value
	templates map[string]string // by name
	class     string            // tokenizer_class
}

// readConfig reads the settings files in the order that transformers does, so that a later file overrides an
// earlier one.
func readConfig(dir string) (config, error) {
	c := config{specials: map[string]jinja.Value{}, templates: map[string]string{}}
	// transformers ignores special_tokens_map.json if tokenizer_config.json lists the added tokens.
	listsAddedTokens := false
	for _, name := range []string{"tokenizer_config.json", "special_tokens_map.json", "chat_template.json"} {
		text, err := readOptional(filepath.Join(dir, name))
		if err != nil {
			return c, err
		}
		if text == nil || listsAddedTokens && name == "special_tokens_map.json" {
			continue
		}
		// Python writes Infinity into these files, which a strict JSON decoder would refuse.
		if !openai.IsObject(text) {
			return c, fmt.Errorf("%s is not a JSON object", name)
		}
		c.apply(text)
		listsAddedTokens = raw(text).field("added_tokens_decoder").isSet()
	}
	for name, file := range map[string]string{
		"default":  "chat_template.jinja",
		"tool_use": filepath.Join("additional_chat_templates", "tool_use.jinja"),
	} {
		text, err := readOptional(filepath.Join(dir, file))
		if err != nil {
			return c, err
		}
		if text != nil {
			c.templates[name] = string(text)
		}
	}
	return c, nil
}

func (c *config) apply(settings raw) {
	for key, member := range openai.Members(settings) {
		name := string(key)
		value := raw(member)
		switch {
		case name == "chat_template":
			if text, ok := openai.Text(value); ok {
				c.templates["default"] = string(text)
			}
			for named := range value.elements() {
				name, _ := openai.Text(openai.Member(named, "name"))
				text, _ := openai.Text(openai.Member(named, "template"))
				c.templates[string(name)] = string(text)
			}
		case name == "tokenizer_class":
			c.class = value.word()
		case name == "extra_special_tokens":
			c.apply(value)
		case strings.HasSuffix(name, "_token"):
			if value.isObject() {
				value = value.field("content")
			}
			if text, ok := openai.Text(value); ok {
				c.specials[name] = jinja.NewString(string(text))
			}
		}
	}
}

// readOptional returns nil if there is no such file.
func readOptional(path string) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxConfig+1))
	if len(text) > maxConfig {
		return nil, fmt.Errorf("%s is over %d MiB", filepath.Base(path), maxConfig>>20)
	}
	return text, err
}
