package openai

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

func outputOf(api inference.API, events bool, reply []byte, pieceSize int) (tokens int, final bool) {
	var o Observer
	o.Reset(api, inference.VLLM, events)
	for piece := range slices.Chunk(reply, pieceSize) {
		o.Observe(piece)
	}
	return o.Output()
}

func TestTextIsSplitAsTokenizersDo(t *testing.T) {
	for text, tokens := range map[string]int{
		``: 0, `a`: 1, ` photosynthesis`: 1, `'s`: 1, `.get`: 1, `):\n\n`: 1, `        `: 1, ` (`: 1, `你好`: 1, `\u4f60\u597d`: 1, `\"`: 1,
		` the cat sat down`: 4, `, and then`: 3, `f(x)`: 3, `end.\n\nNext`: 3,
	} {
		if got := textSize([]byte(`"` + text + `"`)); got != tokens*tokenBytes {
			t.Errorf("%s has the size %d, want %d tokens", text, got, tokens)
		}
	}
}

// Each captured stream has four tokens, in an event each.
func TestRealStreamsAreCountedWhereverTheyAreCut(t *testing.T) {
	for _, c := range captured {
		reply, events := fixture(t, c.name)
		if c.want.failure != "" {
			continue
		}
		if tokens, final := outputOf(c.api, events, reply, 1<<20); tokens != 4 || final != c.want.usage.Reported {
			t.Errorf("%s has %d tokens, final: %t", c.name, tokens, final)
		}
		for cut := 1; events && cut < len(reply); cut++ {
			texts := observe(c.api, inference.VLLM, true, reply[:cut], 0).texts
			if tokens, final := outputOf(c.api, true, reply[:cut], 50); tokens != texts || final && tokens != 4 {
				t.Fatalf("%s cut after %d texts has %d tokens, final: %t", c.name, texts, tokens, final)
			}
		}
	}
}

func TestOutputIsNotTheNumberOfEvents(t *testing.T) {
	const four = `" one two six ten"`
	event := func(index int, delta, rest string) string {
		return fmt.Sprintf(`data: {"choices":[{"index":%d,"delta":{%s}}]%s}`+"\n\n", index, delta, rest)
	}
	usage := func(n int) string { return fmt.Sprintf(`,"usage":{"prompt_tokens":9,"completion_tokens":%d}`, n) }
	long := `"` + strings.Repeat("abc ", 5000) + `"`
	for name, c := range map[string]struct {
		reply       string
		least, most int
	}{
		"merged tokens":           {event(0, `"content":`+four, ""), 4, 4},
		"reasoning named twice":   {event(0, `"reasoning":`+four+`,"reasoning_content":`+four, ""), 4, 4},
		"part of a character":     {event(0, `"content":""`, "") + event(0, `"content":"你"`, ""), 2, 2},
		"a long text":             {event(0, `"content":`+long, ""), 4950, 5050},
		"a whole tool call":       {event(0, `"tool_calls":[{"function":{"name":"f","arguments":`+long+`}}]`, ""), 4950, 5050},
		"a running count":         {event(0, `"content":`+four, usage(7)) + event(0, `"content":"a"`, ""), 8, 8},
		"a placeholder":           {event(0, `"content":`+four, usage(0)), 4, 4},
		"a count for each choice": {event(0, `"content":`+four, usage(4)) + event(1, `"content":`+four, usage(4)), 8, 8},
		"an unstreamed answer":    {`{"choices":[{"message":{"role":"assistant","content":` + long + `},"finish_reason":"stop"}]}`, 4950, 5050},
	} {
		for _, size := range []int{100, 4096, 1 << 20} {
			tokens, final := outputOf(inference.Chat, c.reply[0] != '{', []byte(c.reply), size)
			if tokens < c.least || tokens > c.most || final {
				t.Errorf("%s, in pieces of %d: %d tokens, final: %t", name, size, tokens, final)
			}
		}
	}
}

func FuzzTextSize(f *testing.F) {
	f.Add([]byte(`a \u4f60 12,\n\`))
	f.Fuzz(func(t *testing.T, text []byte) {
		value := slices.Concat([]byte(`"x`), text, []byte(`"`))
		if size := textSize(value); size < tokenBytes || size > len(value)*tokenBytes {
			t.Errorf("%q has the size %d", value, size)
		}
		if calls := append([]byte(`"arguments":`), text...); callsSize(calls) > len(calls)*tokenBytes {
			t.Errorf("%q has the size %d", calls, callsSize(calls))
		}
	})
}

func BenchmarkObserveEvent(b *testing.B) {
	stream, _ := fixture(b, "vllm/chat_stream")
	event := bytes.SplitAfter(stream, eventEnd)[2]
	var o Observer
	o.Reset(inference.Chat, inference.VLLM, true)
	b.ReportAllocs()
	for b.Loop() {
		o.Observe(event)
	}
}
