package resume_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/proxy/resume"
)

// forgetfulVLLM ignores kv_transfer_params.prompt_token_ids, and so gives the same whole answer to every chat.
type forgetfulVLLM struct{ answer []string }

func vllmChunks(texts ...string) (events string) {
	for _, text := range texts {
		events += fmt.Sprintf(`data: {"id":"chatcmpl-1","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":%q},"logprobs":null,"finish_reason":null}]}`+"\n\n", text)
	}
	return events
}

func (forgetfulVLLM) Post(_ context.Context, path string, _ []byte) ([]byte, error) {
	switch path {
	case "/tokenize":
		return []byte(`{"tokens":[1,2,3]}`), nil
	case "/v1/chat/completions":
		return []byte(`{"usage":{"prompt_tokens":3,"completion_tokens":1}}`), nil
	default:
		return nil, resume.RefusalError(http.StatusNotFound)
	}
}

func (e forgetfulVLLM) Stream(_ context.Context, _ string, _ []byte, out io.Writer) (inference.Usage, error) {
	_, err := io.WriteString(out, vllmChunks(e.answer...)+`data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	return inference.Usage{}, err
}

func TestAnEngineThatIgnoresTokenIDsDoesNotBeginTheAnswerTwice(t *testing.T) {
	for _, answer := range [][]string{
		{"A", " river", " flows", "."},
		{" It", " was", " ", "1"},
		{"河", strings.Repeat("水", 30), "河", "流"}, // It has no spaces, and is cut after the character with which it began.
	} {
		var delivered resume.Log
		delivered.Add([]byte(vllmChunks(answer[:3]...)))
		request := &resume.Request{
			API: inference.Chat, Engine: inference.VLLM, Path: "/v1/chat/completions", Model: "m", Delivered: &delivered,
			Body: []byte(`{"model":"m","stream":true,"messages":[{"role":"user","content":"What is a river?"}]}`),
		}
		var out strings.Builder
		_, err := resume.Run(t.Context(), request, forgetfulVLLM{answer}, &out)
		var rest string
		for line := range strings.Lines(out.String()) {
			rest += gjson.Get(strings.TrimPrefix(line, "data: "), "choices.0.delta.content").Str
		}
		if err != nil || rest != answer[3] {
			t.Errorf("%q went on with %q and error %v, want %q", answer[:3], rest, err, answer[3])
		}
	}
}
