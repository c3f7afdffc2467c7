package sim

import (
	"net/http"
	"strings"
	"testing"
)

func TestEveryRouteAgreesOnAChatsTokens(t *testing.T) {
	c := start(t, Config{Instant: true, Render: true})
	seen := make(map[string]bool)
	for _, other := range []bool{false, true} {
		c.SetFaults(Faults{OtherTemplate: other})
		tokenized := c.post("/tokenize", `{%s}`, hello)
		tokens, count := tokenized.field("tokens"), tokenized.field("count")
		seen[tokens] = true
		c.post(chatPath+"/render", `{%s}`, hello).expect(t, http.StatusOK, "token_ids", tokens)
		c.post(completionsPath+"/render", `{"prompt":%s}`, tokens).expect(t, http.StatusOK, "0.token_ids", tokens)
		c.post(chatPath, `{%s,"return_token_ids":true}`, hello).expect(t, http.StatusOK, "prompt_token_ids", tokens)
		c.post("/v1/messages/count_tokens", `{%s}`, hello).expect(t, http.StatusOK, "input_tokens", count)
		c.post(responsesPath, `{"input":"hello"}`).expect(t, http.StatusOK, "usage.input_tokens", count)
	}
	equal(t, "templates", len(seen), 2)
}

func TestReturnedTokenIDsSpellTheReply(t *testing.T) {
	c := start(t, Config{Instant: true})
	const request = `{"prompt":[7,8],"max_tokens":1,"return_token_ids":true,"stream":%t}`
	whole := c.post(completionsPath, request, false).expect(t, http.StatusOK, "choices.0.prompt_token_ids", "[7,8]")
	c.post("/detokenize", `{"tokens":%s}`, whole.field("choices.0.token_ids")).expect(t, http.StatusOK, "prompt", whole.field("choices.0.text"))
	streamed := c.post(completionsPath, request, true)
	equal(t, "streamed ids", streamed.joined("choices.0.token_ids"), whole.field("choices.0.token_ids"))
	equal(t, "streamed prompt", streamed.joined("choices.0.prompt_token_ids"), "[7,8]")
	equal(t, "streamed chat's prompt", c.post(chatPath, `{%s,"return_token_ids":true,"stream":true}`, hello).joined("prompt_token_ids"),
		c.post("/tokenize", `{%s}`, hello).field("tokens"))
}

func TestRoutesThatAreOff(t *testing.T) {
	for engine, render := range map[string]int{"vllm": http.StatusForbidden, "sglang": http.StatusNotFound, "trtllm": http.StatusNotFound} {
		c := start(t, Config{Engine: engine, NoTokenize: true})
		c.post(chatPath+"/render", `{%s}`, hello).expect(t, render)
		c.post("/tokenize", `{"prompt":"a"}`).expect(t, http.StatusNotFound)
		c.post("/_internal/tokenize", `{"prompt":"a"}`).expect(t, http.StatusNotFound)
	}
}

func TestUsageCanLeaveCachedTokensOut(t *testing.T) {
	c := start(t, Config{Instant: true, BlockSize: 1, NoCachedTokens: true})
	for _, path := range []string{chatPath, responsesPath, "/v1/messages"} {
		usage := c.post(path, `{%s,"input":"hello","max_tokens":1}`, hello).expect(t, http.StatusOK).field("usage")
		equal(t, usage+" tells", strings.Contains(usage, `"cached_tokens"`) || strings.Contains(usage, "cache_"), false)
	}
	equal(t, "there were hits", c.Stats().CachedTokens > 0, true)
}
