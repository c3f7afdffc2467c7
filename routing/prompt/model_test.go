package prompt

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

type files = map[string]string

const bosID = 256

// byteTokenizer gives each byte its value as an id, so that tests can read ids as text.
func byteTokenizer() string {
	vocabulary, spare := map[string]int{"<BOS>": bosID}, rune(256)
	for b := range 256 {
		letter := rune(b)
		if b <= ' ' || 0x7f <= b && b <= 0xa0 || b == 0xad {
			letter, spare = spare, spare+1
		}
		vocabulary[string(letter)] = b
	}
	return `{"added_tokens": [{"id": 256, "content": "<BOS>", "special": true}],
		"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "use_regex": true},
		"post_processor": {"type": "TemplateProcessing",
			"single": [{"SpecialToken": {"id": "<BOS>"}}, {"Sequence": {"id": "A"}}],
			"special_tokens": {"<BOS>": {"id": "<BOS>", "ids": [256]}}},
		"model": {"type": "BPE", "merges": [], "vocab": ` + toJSON(vocabulary) + `}}`
}

func toJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func textOf(ids []uint32) string {
	var text []byte
	for _, id := range ids {
		if id == bosID {
			text = append(text, "<BOS>"...)
		} else {
			text = append(text, byte(id))
		}
	}
	return string(text)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func load(t testing.TB, folder files) (*Model, error) {
	dir := t.TempDir()
	if _, ok := folder["tokenizer.json"]; !ok {
		folder["tokenizer.json"] = byteTokenizer()
	}
	for name, text := range folder {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return Load(dir)
}

func withTemplate(t testing.TB, source string) *Model {
	t.Helper()
	m, err := load(t, files{"chat_template.jinja": source, "tokenizer_config.json": `{"bos_token": "<s>", "eos_token": "</s>"}`})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func fixture(name string) string { return string(must(os.ReadFile(filepath.Join("testdata", name)))) }

// chatText returns what the likeliest of an engine's encoders makes of a chat.
func chatText(t testing.TB, m *Model, kind inference.Engine, body string) (string, error) {
	tokens, err := m.Encoders(kind)[0].Encode(t.Context(), inference.Chat, []byte(body), nil)
	return textOf(tokens.IDs), err
}

const hello = `{"messages": [{"role": "user", "content": "Hello"}]}`

func TestLoadFindsTemplatesAndSpecialTokens(t *testing.T) {
	const withTools = `{"tools": [], "messages": [{"role": "user"}]}`
	const named = `{"chat_template": [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "plain"}]}`
	for name, c := range map[string]struct {
		folder     files
		body, want string
	}{
		"in the settings":  {files{"tokenizer_config.json": `{"max": Infinity, "chat_template": "{{ eos_token }}", "eos_token": {"content": "E"}}`}, hello, "E"},
		"a processor's":    {files{"tokenizer_config.json": `{"chat_template": "old"}`, "chat_template.json": `{"chat_template": "new"}`}, hello, "new"},
		"in its own file":  {files{"chat_template.json": `{"chat_template": "old"}`, "chat_template.jinja": "new\n"}, hello, "new"},
		"named":            {files{"tokenizer_config.json": named}, hello, "plain"},
		"named, for tools": {files{"tokenizer_config.json": named}, withTools, "tools"},
		"a file for tools": {files{"chat_template.jinja": "plain", "additional_chat_templates/tool_use.jinja": "tools"}, withTools, "tools"},
		"legacy tokens": {files{
			"tokenizer_config.json":   `{"chat_template": "{{ bos_token }}", "bos_token": "A"}`,
			"special_tokens_map.json": `{"bos_token": "B"}`,
		}, hello, "B"},
		"modern tokens": {files{
			"tokenizer_config.json":   `{"chat_template": "{{ bos_token }}{{ boi_token }}", "bos_token": "A", "extra_special_tokens": {"boi_token": "I"}, "added_tokens_decoder": {}}`,
			"special_tokens_map.json": `{"bos_token": "B"}`,
		}, hello, "AI"},
	} {
		if got, err := chatText(t, must(load(t, c.folder)), inference.VLLM, c.body); got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestGPT2ClassSplitsOffDigitsOnlyOnSGLang(t *testing.T) {
	const byteLevel = `{"type": "ByteLevel", "add_prefix_space": false, "use_regex": true}`
	file := strings.NewReplacer(
		byteLevel, `{"type": "Sequence", "pretokenizers": [{"type": "Digits", "individual_digits": true}, `+byteLevel+`]}`,
		`"merges": [], "vocab": {`, `"merges": [["Ġ", "Ġ"]], "vocab": {"ĠĠ": 257, `,
	).Replace(byteTokenizer())
	for class, want := range map[string][]uint32{"GPT2Tokenizer": {bosID, ' ', ' ', '1'}, "PreTrainedTokenizerFast": {bosID, 257, '1'}} {
		m := must(load(t, files{"tokenizer.json": file, "tokenizer_config.json": `{"tokenizer_class": "` + class + `"}`}))
		if got := must(m.Encoders(inference.VLLM)[0].Encode(t.Context(), inference.Completions, []byte(`{"prompt": "  1"}`), nil)); !slices.Equal(got.IDs, want) {
			t.Errorf("%s: got %v, want %v", class, got.IDs, want)
		}
		got := must(m.Encoders(inference.SGLang)[0].Encode(t.Context(), inference.Completions, []byte(`{"prompt": "  1"}`), nil))
		if !slices.Equal(got.IDs[len(got.IDs)-2:], []uint32{257, '1'}) {
			t.Errorf("%s on SGLang: got %v", class, got.IDs)
		}
	}
}

func TestLoadNamesWhatIsBroken(t *testing.T) {
	for _, c := range []struct {
		file, text string
		want       error
	}{
		{"tokenizer.json", `{"model":`, ErrTokenizer},
		{"tokenizer_config.json", `{"chat_template": "cut sho`, ErrConfig},
		{"special_tokens_map.json", `[]`, ErrConfig},
		{"chat_template.jinja", `{% if x %}`, ErrTemplate},
		{"chat_template.jinja", `{{ 'open }}`, ErrTemplate},
		{"chat_template.jinja", `{# open`, ErrTemplate},
		{"chat_template.jinja", `{% include 'other' %}`, ErrTemplate},
		{"chat_template.jinja", `{% set __step = range %}`, ErrTemplate},
		{"chat_template.jinja", `{{ ` + strings.Repeat("(", 500) + "1" + strings.Repeat(")", 500) + ` }}`, ErrTemplate},
		{"chat_template.jinja", strings.Repeat("{% if 1 %}", 500) + strings.Repeat("{% endif %}", 500), ErrTemplate},
		{"chat_template.jinja", strings.Repeat("x", maxSource+1), ErrTemplate},
	} {
		if _, err := load(t, files{c.file: c.text}); !errors.Is(err, c.want) {
			t.Errorf("%s with %.40q: got %v, want %v", c.file, c.text, err, c.want)
		}
	}
}

func TestEncodersAreStableAndDiffer(t *testing.T) {
	m := withTemplate(t, `{{ messages[0].content }} {{ enable_thinking }}`)
	if !slices.Equal(m.Encoders(inference.VLLM), m.Encoders(inference.Generic)) {
		t.Error("an unknown engine is not given vLLM's encoders")
	}
	var got []string
	for _, encoder := range m.Encoders(inference.VLLM) {
		got = append(got, textOf(must(encoder.Encode(t.Context(), inference.Chat, []byte(hello), nil)).IDs))
	}
	if want := []string{"Hello ", "[{'type': 'text', 'text': 'Hello'}] ", "Hello False"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
