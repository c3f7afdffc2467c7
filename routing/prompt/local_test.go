package prompt

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

func TestCompletionsNeedNoTemplate(t *testing.T) {
	m := must(load(t, files{}))
	for body, want := range map[string]Tokens{
		`{"prompt": "a\n"}`:                            {[]uint32{bosID, 'a', '\n'}, true},
		`{"prompt": "a", "add_special_tokens": false}`: {[]uint32{'a'}, true},
		`{"prompt": ["a"], "echo": true}`:              {[]uint32{bosID, 'a'}, true},
		`{"prompt": ["a", "b"]}`:                       {[]uint32{bosID, 'a'}, false},
		`{"prompt": [ 7 , 8 ], "suffix": null}`:        {[]uint32{7, 8}, true},
		`{"prompt": [[7, 8], [9]]}`:                    {[]uint32{7, 8}, false},
	} {
		into := []uint32{1, 2, 3, 4}
		got, err := m.Encoders(inference.VLLM)[0].Encode(t.Context(), inference.Completions, []byte(body), into)
		if err != nil || !slices.Equal(got.IDs, want.IDs) || got.Whole != want.Whole || &got.IDs[0] != &into[0] {
			t.Errorf("%s: got %v, %v; want %v, in place", body, got, err, want)
		}
	}
	if _, err := chatText(t, m, inference.VLLM, hello); !errors.Is(err, ErrUnsupported) {
		t.Errorf("a chat without a template: %v", err)
	}
}

func TestUnknowablePromptsAreRefusedWithoutQuotingThem(t *testing.T) {
	encoder := withTemplate(t, fixture("alternating.jinja")).Encoders(inference.VLLM)[0]
	const secret = `{"role": "user", "content": "secret"}`
	chat := func(field string) string { return `{"messages": [` + secret + `], ` + field + `}` }
	saying := func(content string) string { return `{"messages": [{"role": "user", "content": ` + content + `}]}` }
	long := `"` + strings.Repeat("secret", maxText/6+1) + `"`
	half := `"` + strings.Repeat("secret", maxText/12+1) + `"`
	for api, bodies := range map[inference.API][]string{
		inference.Responses: {`{"input": "secret"}`},
		inference.Completions: {
			`{}`, `{"prompt": [1, -2]}`, `{"prompt": [1, "secret"]}`, `{"prompt": "secret\ud800"}`, `{"prompt": ` + long + `}`,
			`{"prompt": "secret", "echo": true, "logprobs": 0}`, `{"prompt": "secret", "prompt_embeds": "AA=="}`,
		},
		inference.Chat: {
			chat(`"chat_template": "secret"`), chat(`"chat_template_kwargs": {"chat_template": "secret"}`),
			chat(`"truncate_prompt_tokens": 5`), chat(`"prompt_logprobs": 0`), chat(`"echo": true`), chat(`"lora_request": {}`),
			chat(`"kv_transfer_params": {"prompt_token_ids": [1]}`), chat(`"continue_final_message": true`),
			chat(`"too\u006cs": []`), chat(`"tools": ["secret"]`), chat(`"documents": [NaN]`),
			chat(`"documents": ` + strings.Repeat("[", 100) + strings.Repeat("]", 100)),
			`{"messages": []}`, `{"messages": "secret"}`, `{"messages": [{"content": "secret"}]}`,
			`{"messages": [` + secret + `, ` + secret + `]}`,
			`{"messages": [{"role": "user", "content": ` + half + `}, {"role": "assistant", "content": ` + half + `}]}`,
			saying(`7`), saying(long), saying(`[{"type": "prompt_embeds", "data": "secret"}]`),
		},
	} {
		for _, body := range bodies {
			if _, err := encoder.Encode(t.Context(), api, []byte(body), nil); !errors.Is(err, ErrUnsupported) || strings.Contains(err.Error(), "secret") {
				t.Errorf("%.120s: got %.120v", body, err)
			}
		}
	}
}

func FuzzEncode(f *testing.F) {
	for _, chat := range readFixture[map[string]json.RawMessage]("chats.json") {
		f.Add([]byte(chat))
	}
	f.Add([]byte(`{"prompt": [[1, 2], "a"]}`))
	var encoders []Encoder
	for _, name := range []string{"chatml.jinja", "dump.jinja"} {
		m := withTemplate(f, fixture(name))
		encoders = append(encoders, m.Encoders(inference.VLLM)[0], m.Encoders(inference.SGLang)[0])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, encoder := range encoders {
			for _, api := range []inference.API{inference.Chat, inference.Completions} {
				lent := bytes.Clone(body)
				first, err := encoder.Encode(t.Context(), api, lent, nil)
				if !bytes.Equal(lent, body) {
					t.Fatal("the body was changed")
				}
				if err != nil && !errors.Is(err, ErrUnsupported) && !errors.Is(err, ErrTemplate) {
					t.Fatalf("an error with no name: %v", err)
				}
				clear(lent) // Whatever was remembered must not point into it.
				if again, _ := encoder.Encode(t.Context(), api, body, nil); !slices.Equal(again.IDs, first.IDs) {
					t.Fatalf("got %q, and then %q", textOf(first.IDs), textOf(again.IDs))
				}
			}
		}
	})
}

// longChat returns 200 messages of 2 KB, less the end of the body.
func longChat() []byte {
	random := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields(`the of and to in is that for it as with was on be by at this have from or cache router prompt engine, tokens. "quoted" line\n`)
	body := []byte(`{"model": "m", "messages": [`)
	for i := range 200 {
		var text []byte
		for len(text) < 2000 {
			text = append(append(text, words[random.IntN(len(words))]...), ' ')
		}
		content := toJSON(strings.ReplaceAll(string(text), `\n`, "\n"))
		body = fmt.Appendf(body, `{"role": %q, "content": %s}, `, []string{"user", "assistant"}[i%2], content)
	}
	return body
}

var modelDir = flag.String("model", "", "a model's folder for the benchmarks; the default has a token a byte")

func BenchmarkNextTurn(b *testing.B) {
	m := withTemplate(b, fixture("chatml.jinja"))
	if *modelDir != "" {
		m = must(Load(*modelDir))
	}
	encoder, history := m.Encoders(inference.VLLM)[0], slices.Grow(longChat(), 100)
	var tokens Tokens
	turn := func(n int) {
		body := fmt.Appendf(history, `{"role": "user", "content": "What comes after %d?"}]}`, n)
		tokens = must(encoder.Encode(b.Context(), inference.Chat, body, tokens.IDs))
	}
	turn(0)
	b.ReportAllocs()
	for n := 1; b.Loop(); n++ {
		turn(n)
	}
	b.ReportMetric(float64(len(tokens.IDs)), "tokens")
}
