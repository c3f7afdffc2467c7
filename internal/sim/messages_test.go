package sim

import (
	"net/http"
	"testing"
)

func TestMessagesAreChatInAnotherShape(t *testing.T) {
	c := start(t, Config{Instant: true})
	const request = `"system":[{"type":"text","text":"Be brief."}],"max_tokens":3,` + hello
	chat := c.post(chatPath, `{"max_tokens":3,"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"hello"}]}`)
	text := chat.field("choices.0.message.content")

	c.post("/v1/messages", `{%s}`, request).expect(t, http.StatusOK, "content.0.text", text, "usage.output_tokens", "3")
	equal(t, "streamed text", c.post("/v1/messages", `{%s,"stream":true}`, request).joined("delta.text"), text)
	c.post("/v1/messages/count_tokens", `{%s}`, request).expect(t, http.StatusOK, "input_tokens", chat.field("usage.prompt_tokens"))
	c.post("/v1/messages", `{%s}`, hello).expect(t, http.StatusBadRequest)
	c.post("/v1/messages", `{%s,"model":"other"}`, request).expect(t, http.StatusNotFound, "type", "error")
}
