package sim

import (
	"net/http"
	"testing"
)

func TestTokenizeGivesWhatChatUses(t *testing.T) {
	c := start(t, Config{Instant: true})
	chat := c.post(chatPath, `{%s,"max_tokens":8}`, hello)
	tokens := c.post("/tokenize", `{%s}`, hello).expect(t, http.StatusOK, "count", chat.field("usage.prompt_tokens")).field("tokens")
	c.post(completionsPath, `{"prompt":%s,"max_tokens":8}`, tokens).expect(t, http.StatusOK, "choices.0.text", chat.field("choices.0.message.content"))

	const text = "<|im_start|>user\nhello<|im_end|>\n<|im_start|>assistant\n"
	c.post("/detokenize", `{"tokens":%s}`, tokens).expect(t, http.StatusOK, "prompt", text)
	c.post("/detokenize", `{"tokens":[255]}`).expect(t, http.StatusOK, "prompt", "\uFFFD")
	c.post("/detokenize", `{"tokens":[99999]}`).expect(t, http.StatusBadRequest)
	start(t, Config{Engine: "trtllm"}).post("/_internal/tokenize", `{"prompt":%q}`, text).expect(t, http.StatusOK, "tokens", tokens)
}
