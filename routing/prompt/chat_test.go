package prompt

import (
	"encoding/json"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warmgate/warmgate/inference"
)

func readFixture[T any](name string) (value T) {
	err := json.Unmarshal([]byte(fixture(name)), &value)
	return must(value, err)
}

// The fixtures are dated by the clock of synctest, which starts at midnight UTC.
func init() { time.Local = time.UTC }

// The prompts in rendered.json are the real engines'. A test in e2e/templates checks them, and can write them again.
func TestChatsRenderAsInTheEngines(t *testing.T) {
	chats := readFixture[map[string]json.RawMessage]("chats.json")
	for kind, templates := range readFixture[map[inference.Engine]map[string]map[string]*string]("rendered.json") {
		for name, prompts := range templates {
			m := withTemplate(t, fixture(name+".jinja"))
			synctest.Test(t, func(t *testing.T) {
				// All at once and twice over, so that messages are shared and come from memory.
				var renderings sync.WaitGroup
				for chat, want := range prompts {
					check := func() {
						// SGLang refuses much before it reaches the template, and there any tokens will do.
						switch got, err := chatText(t, m, kind, string(chats[chat])); {
						case want == nil && kind == inference.VLLM && !errors.Is(err, ErrUnsupported):
							t.Errorf("%s, %s: vLLM refuses it, but got %q, %v", name, chat, got, err)
						case want != nil && got != *want:
							t.Errorf("%s, %s, %s: %v\n got %q\nwant %q", kind, name, chat, err, got, *want)
						}
					}
					renderings.Go(func() { check(); check() })
				}
				renderings.Wait()
			})
		}
	}
}

func TestOtherEnginesRenderInTheirOwnWays(t *testing.T) {
	m := withTemplate(t, `{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}{{ tools | tojson if tools }}>`)
	const (
		parts    = `"messages": [{"role": "developer", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}]}`
		tools    = `{"tools": [{"function": {"name": "f"}}, {"function": {"name": "g"}}], `
		answered = `"messages": [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}]}`
	)
	for _, c := range []struct {
		kind       inference.Engine
		body, want string
	}{
		{inference.TRTLLM, `{` + parts, "developer:a\nb;>"},
		{inference.SGLang, tools + `"tool_choice": "none", ` + parts, "developer:a b;>"},
		{
			inference.SGLang, tools + `"tool_choice": {"function": {"name": "g"}}, ` + parts,
			`developer:a b;[{"type": "function", "function": {"name": "g", "description": null, "parameters": null}}]>`,
		},
		{inference.SGLang, `{` + answered, "user:Q;user:A;>"},
		{inference.SGLang, `{"continue_final_message": true, ` + answered, "user:Q;>A"},
	} {
		if got, err := chatText(t, m, c.kind, c.body); got != c.want {
			t.Errorf("%s, %s:\n got %q, %v\nwant %q", c.kind, c.body, got, err, c.want)
		}
	}
}

func TestWhatOnlyOneEngineGivesATemplate(t *testing.T) {
	m := withTemplate(t, `{# truncate_history_thinking #}{{ low_effort }}{% for m in messages %}{% for p in m.content %}{{ p }}{% endfor %}{% endfor %}`)
	const body = `{"reasoning_effort": "low", "messages": [{"role": "user", "content": [{"cache_control": {}, "text": "a", "type": "text"}]}]}`
	for kind, want := range map[inference.Engine]string{
		inference.VLLM:   `{'type': 'text', 'text': 'a', 'cache_control': {}}`,
		inference.SGLang: `True{'type': 'text', 'text': 'a'}`,
	} {
		if got, err := chatText(t, m, kind, body); got != want {
			t.Errorf("%s: got %q, %v; want %q", kind, got, err, want)
		}
	}
}

func TestSGLangSettlesThinkingFromSeveralFields(t *testing.T) {
	m := withTemplate(t, `{{ reasoning_effort }},{{ thinking }},{{ enable_thinking }}`)
	for fields, want := range map[string]string{
		`"reasoning": {"effort": "none"}, "reasoning_effort": "high"`:                     "none,False,False",
		`"reasoning": {"enabled": true}`:                                                  ",True,True",
		`"thinking": {"type": "disabled"}, "reasoning_effort": "high"`:                    "high,False,False",
		`"reasoning_effort": "high", "chat_template_kwargs": {"reasoning_effort": "low"}`: "low,True,True",
		`"reasoning_effort": "none", "chat_template_kwargs": {"thinking": true}`:          "none,True,False",
	} {
		if got, err := chatText(t, m, inference.SGLang, `{`+fields+`, `+hello[1:]); got != want {
			t.Errorf("%s: got %q, %v; want %q", fields, got, err, want)
		}
	}
}

func TestTokensStopBeforeMedia(t *testing.T) {
	const body = `{"messages": [{"role": "user", "content": "First"}, {"role": "user", "content": [
		{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": "data:,"}}, {"type": "text", "text": "After"}]}]}`
	for source, want := range map[string]string{
		`{% for m in messages %}[{{ m.content }}]{% endfor %}`:                                   "[First]",
		`{% for m in messages %}[{% for p in m.content %}{{ p.text }},{% endfor %}]{% endfor %}`: "[First,][Look",
	} {
		tokens, err := withTemplate(t, source).Encoders(inference.VLLM)[0].Encode(t.Context(), inference.Chat, []byte(body), nil)
		if got := textOf(tokens.IDs); got != want || tokens.Whole {
			t.Errorf("%s: got %q, whole %t, %v; want %q", source, got, tokens.Whole, err, want)
		}
	}
}
