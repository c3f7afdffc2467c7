package sim

import (
	"net/http"
	"testing"
)

func TestModelsListAliasesAndAdapters(t *testing.T) {
	c := start(t, Config{Models: []string{"base", "alias"}, Adapters: []string{"lora"}, Blocks: 4})
	c.get("/v1/models").expect(t, http.StatusOK, "data.#.id", `["base","alias","lora"]`,
		"data.#.root", `["base","base","lora"]`, "data.#.parent", `[null,null,"base"]`, "data.0.max_model_len", "64")
}

func TestAPIKey(t *testing.T) {
	for engine, tokenize := range map[string]int{"vllm": http.StatusOK, "sglang": http.StatusUnauthorized} {
		c := start(t, Config{Engine: engine, Instant: true, APIKey: "secret"})
		c.header.Set("Authorization", "Bearer wrong")
		c.get("/v1/models").expect(t, http.StatusUnauthorized, "error", "Unauthorized")
		c.get("/sim/faults").expect(t, http.StatusUnauthorized)
		c.get("/health").expect(t, http.StatusOK)
		c.post("/tokenize", `{"prompt":"a"}`).expect(t, tokenize)
		c.header.Set("Authorization", "Bearer secret")
		c.get("/v1/models").expect(t, http.StatusOK)
	}
}

func TestJSONNeedsItsContentType(t *testing.T) {
	c := start(t, Config{Instant: true})
	c.header.Set("Content-Type", "text/plain")
	c.post(chatPath, `{%s}`, hello).expect(t, http.StatusBadRequest)
	c.header.Set("Content-Type", "application/json; charset=utf-8")
	c.post(chatPath, `{%s}`, hello).expect(t, http.StatusOK)
}
