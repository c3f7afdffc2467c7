package openai

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

// rewritten feeds reply in pieces of size bytes, through one buffer as a connection does.
func rewritten(api inference.API, events bool, truth inference.Usage, reply string, size int) string {
	var r UsageRewriter
	r.Rewrite([]byte(`{"usage":{"left by the last reply`))
	r.Reset(api, events, truth)
	var out, buffer []byte
	for piece := range slices.Chunk([]byte(reply), size) {
		buffer = append(buffer[:0], piece...)
		out = append(out, r.Rewrite(buffer)...)
		clear(buffer)
	}
	return string(append(out, r.Flush()...))
}

func checkRewritten(t *testing.T, api inference.API, events bool, truth inference.Usage, reply, want string) {
	t.Helper()
	for _, size := range []int{1, 7, 100, 1 << 20} {
		if got := rewritten(api, events, truth, reply, size); got != want {
			t.Fatalf("in pieces of %d:\n got %s\nwant %s", size, got, want)
		}
	}
}

func TestUsageRewriter(t *testing.T) {
	const chat, other = `{"usage":{"prompt_tokens":9%s}}`, `{"usage":{"input_tokens":%s}}`
	details := func(cached string) string { return `,"prompt_tokens_details":{"cached_tokens":` + cached + `}` }
	four := used(9, 1, 4)
	for _, test := range []struct {
		api              inference.API
		truth            inference.Usage
		format, from, to string
	}{
		{inference.Chat, four, chat, details("9"), details("4")},
		{inference.Chat, four, chat, ``, details("4")},
		{inference.Chat, four, chat, `,"prompt_tokens_details":null`, details("4")},
		{inference.Chat, used(99, 1, 50), chat, details("0"), details("9")},
		{inference.Chat, used(9, 1, 0), chat, ``, details("0")},
		{inference.Chat, inference.Usage{}, chat, details("9"), details("0")},
		{inference.Chat, inference.Usage{}, chat, ``, ``},
		{inference.Completions, four, "{ \"usage\" :\n{ \"prompt_tokens\":9%s } }", details("9"), details("4")},
		{inference.Responses, four, other, `9`, `9,"input_tokens_details":{"cached_tokens":4}`},
		{inference.Messages, four, other, `0,"cache_read_input_tokens":9`, `5,"cache_read_input_tokens":4`},
		{inference.Messages, four, other, `1,"cache_creation_input_tokens":8`, `0,"cache_creation_input_tokens":5,"cache_read_input_tokens":4`},
		{inference.Messages, four, `{"usage":{"input_tokens":%s},"stop_sequence":"usage","x":"` + strings.Repeat("x", 2*seam) + `"}`, `9`, `5,"cache_read_input_tokens":4`},
		// These are not the reply's usage, or not whole.
		{inference.Responses, four, `{"tools":[{"default":` + other + `}],"metadata":{"usage":{"input_tokens":9}}}`, `9`, `9`},
		{inference.Chat, four, `{"my \"usage":{"prompt_tokens":9%s},"usage":null,"next":{"prompt_tokens":9}}`, ``, ``},
		{inference.Chat, four, `{"usage":{"prompt_tokens":9%s`, details("9"), details("9")},
		{inference.Chat, four, `{"usage":{"prompt_tokens":9%s,"x":"` + strings.Repeat("x", seam) + `"}}`, ``, ``},
	} {
		checkRewritten(t, test.api, false, test.truth, fmt.Sprintf(test.format, test.from), fmt.Sprintf(test.format, test.to))
	}
}

func TestUsageRewriterHoldsBackNoEvent(t *testing.T) {
	var r UsageRewriter
	r.Reset(inference.Chat, true, used(9, 1, 4))
	for _, piece := range []string{": \"odd {\n\n", `data: {"usage":null,"choi`, "ces\":[]}\r\n\r\n", "data: {\"usage\":{\n\n", "data: [DONE]\n\n"} {
		if got := r.Rewrite([]byte(piece)); string(got) != piece {
			t.Errorf("%q came out as %q", piece, got)
		}
	}
}

func TestUsageRewriterOnRealHandoffs(t *testing.T) {
	openAI := []string{`"cached_tokens":0`, `"cached_tokens":32`}
	anthropic := []string{
		`"input_tokens":37,"output_tokens":0`, `"input_tokens":5,"output_tokens":0,"cache_read_input_tokens":32`,
		`"input_tokens":37`, `"input_tokens":5`, `"cache_read_input_tokens":0`, `"cache_read_input_tokens":32`,
	}
	warmPrefill, _ := fixture(t, "vllm/pd_chat_cached_prefill")
	truth := observe(inference.Chat, inference.Generic, false, warmPrefill, 0).usage
	for name, test := range map[string]struct {
		api     inference.API
		changes []string
	}{
		"chat": {inference.Chat, openAI}, "chat_cached": {inference.Chat, nil}, "chat_stream_usage": {inference.Chat, openAI},
		"completions": {inference.Completions, []string{`"cached_tokens":0`, `"cached_tokens":5`}},
		"responses":   {inference.Responses, openAI}, "responses_stream": {inference.Responses, openAI},
		"messages": {inference.Messages, anthropic}, "messages_stream": {inference.Messages, anthropic},
	} {
		t.Run(name, func(t *testing.T) {
			reply, events := fixture(t, "vllm/pd_"+name+"_decode")
			want := strings.NewReplacer(test.changes...).Replace(string(reply))
			checkRewritten(t, test.api, events, truth, string(reply), want)
			before := observe(test.api, inference.Generic, events, reply, 0).usage
			if got := observe(test.api, inference.Generic, events, []byte(want), 0).usage; got != used(before.Prompt, 4, min(32, before.Prompt)) {
				t.Errorf("the client reads %+v", got)
			}
		})
	}
}

func FuzzUsageRewriterIgnoresSplits(f *testing.F) {
	for _, name := range []string{"chat", "chat_stream_usage", "messages_stream"} {
		reply, events := fixture(f, "vllm/pd_"+name+"_decode")
		for api := range inference.Messages {
			f.Add(string(reply), uint8(api), events, uint8(3))
		}
	}
	f.Fuzz(func(t *testing.T, reply string, kind uint8, events bool, size uint8) {
		api, truth := inference.Chat+inference.API(kind%4), used(37, 1, 32)
		whole := rewritten(api, events, truth, reply, len(reply)+1)
		if split := rewritten(api, events, truth, reply, 1+int(size)); split != whole {
			t.Errorf("whole: %s\nsplit: %s", whole, split)
		}
		if !events && json.Valid([]byte(reply)) && !json.Valid([]byte(whole)) {
			t.Errorf("not JSON: %s", whole)
		}
	})
}

// Whatever a client or a model put into a reply, only the engine's own count changes.
func FuzzUsageRewriterChangesOnlyUsage(f *testing.F) {
	for kind := range uint8(8) {
		f.Add([]byte(`{"usage":{"prompt_tokens":7,"input_tokens":7},"text":"\\\"usage\":{"}`), kind, uint8(200), uint8(30), uint8(5))
	}
	f.Fuzz(func(t *testing.T, content []byte, kind, prompt, cached, size uint8) {
		var line bytes.Buffer
		if json.Compact(&line, content) != nil || prompt == 0 {
			return
		}
		api, events, cached := inference.Chat+inference.API(kind%4), kind&4 != 0, min(cached, prompt)
		reply := func(cached uint8) string {
			usage := fmt.Sprintf(`{"prompt_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}`, prompt, cached)
			wrapper := "%s"
			switch api {
			case inference.Responses:
				usage, wrapper = strings.ReplaceAll(usage, "prompt", "input"), `{"response":%s}`
			case inference.Messages:
				usage, wrapper = fmt.Sprintf(`{"input_tokens":%d,"cache_read_input_tokens":%d}`, prompt-cached, cached), `{"message":%s}`
			}
			document := fmt.Sprintf(`{"output":[%s],"usage":%s}`, &line, usage)
			if events {
				return fmt.Sprintf("data: "+wrapper+"\n\n", document)
			}
			return document
		}
		got := rewritten(api, events, used(int(prompt), 1, int(cached)), reply(prompt), 1+int(size))
		if want := reply(cached); got != want {
			t.Fatalf(" got %s\nwant %s", got, want)
		}
		if seen := observe(api, inference.Generic, events, []byte(got), 0).usage; seen.Prompt != int(prompt) || seen.Cached != int(cached) {
			t.Errorf("read %+v from %s", seen, got)
		}
	})
}
