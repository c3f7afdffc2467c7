package sim

import (
	"net/http"
	"testing"
)

func TestEveryFormOfPrompt(t *testing.T) {
	c := start(t, Config{Instant: true})
	text := c.post(completionsPath, `{"prompt":"AB"}`).expect(t, http.StatusOK, "usage.completion_tokens", "16").field("choices.0.text")
	for _, list := range []string{`["AB"]`, `[65,66]`, `[[65,66]]`} {
		c.post(completionsPath, `{"prompt":%s}`, list).expect(t, http.StatusOK, "choices.#", "1", "choices.0.text", text)
	}
	both := c.post(completionsPath, `{"prompt":["X","AB"],"n":2}`).expect(t, http.StatusOK,
		"choices.#.index", "[0,1,2,3]", "choices.2.text", text, "usage.prompt_tokens", "3", "usage.completion_tokens", "64")
	equal(t, "another prompt's text is the same", both.field("choices.1.text") == text, false)
}

// Other packages' tests and users' recordings depend on replies staying as they are.
func TestOutputIsFixed(t *testing.T) {
	for engine := range dialects {
		start(t, Config{Engine: engine, Instant: true}).post(chatPath, `{%s,"max_tokens":50,"max_completion_tokens":4}`, hello).
			expect(t, http.StatusOK, "choices.0.message.content", " it first you you", "choices.0.finish_reason", "length", "model", DefaultModel)
	}
}

func TestAStreamCarriesTheSameReply(t *testing.T) {
	c := start(t, Config{Instant: true})
	whole := c.post(chatPath, `{%s,"max_tokens":5}`, hello)
	streamed := c.post(chatPath, `{%s,"max_tokens":5,"stream":true}`, hello).expect(t, http.StatusOK)
	equal(t, "text", streamed.joined("choices.0.delta.content"), whole.field("choices.0.message.content"))
	equal(t, "finish reasons", streamed.joined("choices.0.finish_reason"), "length")
	equal(t, "usage that was not asked for", streamed.joined("usage"), "")
	equal(t, "events: role, tokens, [DONE]", len(streamed.events()), 7)

	streamed = c.post(chatPath, `{%s,"max_tokens":5,"n":2,"stream":true,"stream_options":{"include_usage":true}}`, hello)
	equal(t, "second choice", streamed.joined("choices.#(index==1).delta.content"), whole.field("choices.0.message.content"))
	equal(t, "completion tokens", streamed.joined("usage.completion_tokens"), "10")
}

func TestBadRequestsReachNoScheduler(t *testing.T) {
	c := start(t, Config{Instant: true, MaxModelLen: 8})
	for _, body := range []string{
		``, `{`, `[]`, `{}`, `{"prompt":""}`, `{"prompt":[]}`, `{"prompt":7}`, `{"prompt":["a",1]}`,
		`{"prompt":[-1],"max_tokens":1}`, `{"Prompt":"a","max_tokens":1}`,
		`{"prompt":"a","max_tokens":0}`, `{"prompt":"a","max_tokens":8}`, `{"prompt":"a","max_tokens":9223372036854775807}`,
		`{"prompt":"a","max_tokens":1,"n":0}`, `{"prompt":["a","b"],"max_tokens":1,"n":9223372036854775807}`,
		`{"prompt":"a","max_tokens":1,"stream_options":{"include_usage":true}}`,
	} {
		c.post(completionsPath, "%s", body).expect(t, http.StatusBadRequest, "error.code", "400")
	}
	c.post(chatPath, `{"messages":[]}`).expect(t, http.StatusBadRequest)
	c.post(chatPath, `{"messages":[{}]}`).expect(t, http.StatusBadRequest)
	c.post(chatPath, `{%s}`, hello).expect(t, http.StatusBadRequest, "error.param", "input_tokens")
	start(t, Config{}).post(completionsPath, `{"prompt":"a","max_tokens":100000,"n":2000}`).expect(t, http.StatusBadRequest, "error.param", "n")
	equal(t, "prompt tokens", c.Stats().PromptTokens, 0)
	c.post(completionsPath, `{"prompt":"a","max_tokens":7}`).expect(t, http.StatusOK, "usage.total_tokens", "8")
}
