package openai

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

func withoutUsage(engine inference.Engine, stream []byte, pieceSize int) string {
	var r UsageRemover
	r.Reset(engine)
	var out []byte
	for piece := range slices.Chunk(stream, pieceSize) {
		out = append(out, r.Remove(piece)...)
	}
	return string(append(out, r.Flush()...))
}

func TestRemoverRestoresWhatRealVLLMSendsUnasked(t *testing.T) {
	created := regexp.MustCompile(`"created":\d+`)
	for _, name := range []string{"vllm/chat_stream", "vllm/completions_stream"} {
		want, _ := fixture(t, name)
		asked, _ := fixture(t, name+"_usage")
		for size := 1; size <= len(asked); size++ {
			if got := withoutUsage(inference.VLLM, asked, size); created.ReplaceAllString(got, "") != created.ReplaceAllString(string(want), "") {
				t.Fatalf("%s in pieces of %d:\n%s\nwant:\n%s", name, size, got, want)
			}
		}
	}
}

func TestRemoverLeavesOtherEventsAlone(t *testing.T) {
	const (
		text   = `data: {"choices":[{"delta":{"content":"\"usage\":{"}}],"usage":null}` + "\n\n"
		finish = `data: {"choices":[{"finish_reason":"stop"}]}` + "\n\n"
		usage  = `data: {"choices":[],"usage":{"prompt_tokens":1}}` + "\n\n"
		forced = `data: {"choices":[{"delta":{}}],"usage":{"prompt_tokens":1}}` + "\n\n"
		done   = "data: [DONE]\n\n"
	)
	long := `data: {"choices":[{"delta":{"content":"` + strings.Repeat("x", 2*maxCarry) + `"}}]}` + "\n\n"
	for name, c := range map[string]struct{ stream, want string }{
		"usage in the text":       {text + finish + usage + done, text + finish + done},
		"usage forced by a flag":  {forced + finish + usage + done, forced + finish + usage + done},
		"cut after the finish":    {text + finish + "data: {", text + finish + "data: {"},
		"an event beyond the cap": {long + finish + usage + done, long + finish + done},
	} {
		for _, engine := range []inference.Engine{inference.VLLM, inference.SGLang} {
			for _, size := range []int{1, 7, 1 << 20} {
				if got := withoutUsage(engine, []byte(c.stream), size); got != c.want {
					t.Errorf("%s on %s, in pieces of %d: got %.500q", name, engine, size, got)
				}
			}
		}
	}
}

func TestUsageIsAddedOnlyWhereItCanBeRemovedAgain(t *testing.T) {
	route, _ := Match([]byte("/v1/completions"))
	for _, c := range []struct {
		engine     inference.Engine
		body, want string
	}{
		{inference.VLLM, `{"stream":true,"prompt":[1,2],"n":1}`, `{"stream":true,"prompt":[1,2],"n":1,"stream_options":` + usageOptions + `}`},
		{inference.TRTLLM, `{"stream_options":null,"stream":true}`, `{"stream_options":` + usageOptions + `,"stream":true}`},
		{inference.SGLang, `{"stream":true,"n":2,"stream_options":{"include_usage":false}}`, `{"stream":true,"n":2,"stream_options":` + usageOptions + `}`},
		{inference.VLLM, `{"stream":false}`, ""},
		{inference.VLLM, `{"stream":true,"n":2}`, ""},
		{inference.VLLM, `{"stream":true,"prompt":["a","b"]}`, ""},
		{inference.VLLM, `{"stream":true,"stream_options":{"include_usage":true}}`, ""},
		{inference.VLLM, `{"stream":true,"stream_options":{"include_usage":false,"continuous_usage_stats":true}}`, ""},
		{inference.TRTLLM, `{"stream":true,"stream_options":{}}`, ""},
		{inference.Generic, `{"stream":true}`, ""},
	} {
		var v View
		if err := v.Parse(route, nil, []byte(c.body)); err != nil {
			t.Fatal(err)
		}
		got := ""
		if v.CanAddUsage(c.engine) {
			got = string(bytes.Join(v.AddUsage([][]byte{v.Body}), nil))
		}
		if got != c.want {
			t.Errorf("%s on %s: got %s, want %s", c.body, c.engine, got, c.want)
		}
	}
}

func FuzzUsageRemover(f *testing.F) {
	stream, _ := fixture(f, "vllm/chat_stream_usage")
	f.Add(stream, uint8(5))
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		whole := withoutUsage(inference.VLLM, stream, len(stream)+1)
		if pieces := withoutUsage(inference.VLLM, stream, int(size)+1); pieces != whole && !bytes.Contains(stream, []byte("\n\n\n")) {
			t.Errorf("whole %q, in pieces %q", whole, pieces)
		}
		if !bytes.Contains(stream, []byte("usage")) && whole != string(stream) {
			t.Errorf("a stream without usage became %q", whole)
		}
	})
}
