package prompt

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warmgate/warmgate/inference"
)

var fixtures = flag.String("fixtures", "testdata", "a folder of templates that e2e/python/render_chats.py has been run on")

func readFixture[T any](name string) (value T) {
	err := json.Unmarshal(must(os.ReadFile(filepath.Join(*fixtures, name))), &value)
	return must(value, err)
}

// The fixtures are dated by the clock of synctest, which starts at midnight UTC.
func init() { time.Local = time.UTC }

func TestChatsRenderAsInVLLM(t *testing.T) {
	chats := readFixture[map[string]json.RawMessage]("chats.json")
	for name, prompts := range readFixture[map[string]map[string]*string]("rendered.json") {
		t.Run(name, func(t *testing.T) {
			m := withTemplate(t, string(must(os.ReadFile(filepath.Join(*fixtures, name+".jinja")))))
			synctest.Test(t, func(t *testing.T) {
				// All at once and twice over, so that messages are shared and come from memory.
				var renderings sync.WaitGroup
				for chat, want := range prompts {
					check := func() {
						switch got, err := chatText(t, m, inference.VLLM, string(chats[chat])); {
						case want == nil && !errors.Is(err, ErrUnsupported):
							t.Errorf("%s: vLLM refuses it, but got %q, %v", chat, got, err)
						case want != nil && got != *want:
							t.Errorf("%s: %v\n got %q\nwant %q", chat, err, got, *want)
						}
					}
					renderings.Go(func() { check(); check() })
				}
				renderings.Wait()
			})
		})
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
