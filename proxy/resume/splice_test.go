package resume_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/proxy/resume"
)

// replaying gives the same stream to every request.
type replaying struct {
	forgetfulVLLM
	stream string
}

func (e replaying) Stream(_ context.Context, _ string, _ []byte, out io.Writer) (inference.Usage, error) {
	_, err := io.WriteString(out, e.stream)
	return inference.Usage{}, err
}

func TestTokensWithNoTextAreSentOnce(t *testing.T) {
	var chunks []string
	for id, text := range []string{"A", "", " b", "", "", "河"} {
		chunks = append(chunks, fmt.Sprintf(`data: {"id":"1","choices":[{"index":0,"delta":{"content":%q},"token_ids":[%d]}]}`+"\n\n", text, id))
	}
	engine := replaying{stream: strings.Join(chunks, "") + `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"}
	for cut := 1; cut <= len(chunks); cut++ {
		var delivered resume.Log
		var out strings.Builder
		out.WriteString(strings.Join(chunks[:cut], ""))
		delivered.Add([]byte(out.String()))
		request := &resume.Request{API: inference.Chat, Engine: inference.VLLM, Delivered: &delivered, Body: []byte(`{"return_token_ids":true}`)}
		_, err := resume.Run(t.Context(), request, engine, &out)
		var ids string
		for line := range strings.Lines(out.String()) {
			ids += gjson.Get(strings.TrimPrefix(line, "data: "), "choices.0.token_ids.0").Raw
		}
		if err != nil || ids != "012345" {
			t.Errorf("after %d chunks: ids %s, error %v", cut, ids, err)
		}
	}
}

// FuzzRun has the client's stream and the new one be anything.
func FuzzRun(f *testing.F) {
	const message = "data: {\"type\":\"message_start\"}\n\ndata: {\"type\":\"content_block_start\",\"content_block\":{\"type\":\"tool_use\"}}\n\n"
	const response = "data: {\"type\":\"response.created\",\"response\":{}}\n\ndata: {\"type\":\"response.output_item.added\",\"item\":{\"type\":\"message\"}}\n\n"
	f.Add(uint8(0), vllmChunks("A", " b"), vllmChunks("A", " b", " c")+"data: {\"usage\":{\"prompt_tokens_details\":{}}}\n\ndata: [DONE]\n\n")
	f.Add(uint8(3), message, message+"data: {\"type\":\"message_delta\",\"delta\":{\"stop_reason\":\"x\"}}\n\ndata: {\"type\":\"message_stop\"}\n\n")
	f.Add(uint8(2), response, response+"data: {\"type\":\"response.output_text.delta\",\"delta\":\"a\"}\n\ndata: {\"type\":\"response.completed\"}\n\n")
	f.Fuzz(func(t *testing.T, api uint8, first, second string) {
		var delivered resume.Log
		delivered.Add([]byte(first))
		request := &resume.Request{
			API: inference.APIs[api%4], Engine: inference.VLLM, Path: "/v1/chat/completions", Model: "m", Delivered: &delivered,
			Body: []byte(`{"prompt":"q","input":"q","messages":[{"role":"user","content":"q"}]}`),
		}
		var out strings.Builder
		_, _ = resume.Run(t.Context(), request, replaying{stream: second}, &out)
		for line := range strings.Lines(out.String()) {
			if data, ok := strings.CutPrefix(line, "data: "); ok && data != "[DONE]\n" && !gjson.Valid(data) {
				t.Errorf("the client is sent %q", line)
			}
		}
	})
}
