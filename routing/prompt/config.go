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

// maxConfig bounds a file of settings. The largest, which list thousands of added tokens, have about 1 MiB.
const maxConfig = 16 << 20

// config is what transformers reads beside tokenizer.json.
type config struct {
	specials  map[string]jinja.Value
	templates map[string]string // by name
}

// readConfig reads the files in rising order of precedence, which is that of transformers.
func readConfig(dir string) (config, error) {
	c := config{specials: map[string]jinja.Value{}, templates: map[string]string{}}
	modern := false // Special tokens had a file of their own until tokenizer_config.json listed added ones.
	for _, name := range []string{"tokenizer_config.json", "special_tokens_map.json", "chat_template.json"} {
		text, err := readOptional(filepath.Join(dir, name))
		if err != nil {
			return c, err
		}
		if text == nil || modern && name == "special_tokens_map.json" {
			continue
		}
		if !isWholeObject(text) {
			return c, fmt.Errorf("%s is not a JSON object", name)
		}
		c.take(text)
		modern = raw(text).field("added_tokens_decoder").given()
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

// isWholeObject is laxer than a JSON decoder, because Python writes Infinity into these files.
func isWholeObject(text raw) bool {
	text = raw(strings.TrimSpace(string(text)) + ",")
	return text.isObject() && text.elementEnd() == len(text)-1
}

func (c config) take(settings raw) {
	for key, member := range openai.Members(settings) {
		switch name, value := string(key), raw(member); {
		case name == "chat_template":
			if text, ok := openai.Text(value); ok {
				c.templates["default"] = string(text)
			}
			for named := range value.elements() {
				name, _ := openai.Text(named.field("name"))
				text, _ := openai.Text(named.field("template"))
				c.templates[string(name)] = string(text)
			}
		case name == "extra_special_tokens":
			c.take(value)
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
