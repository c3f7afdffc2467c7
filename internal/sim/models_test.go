package sim

import (
	"net/http"
	"testing"
)

func TestSGLangTakesAnAdapterOnlyAfterAColon(t *testing.T) {
	c := start(t, Config{Engine: "sglang", Instant: true, Models: []string{"base"}, Adapters: []string{"lora"}})
	complete := func(model string) reply { return c.post(completionsPath, `{"model":%q,"prompt":"a"}`, model) }
	base := complete("base").field("choices.0.text")
	complete("lora").expect(t, http.StatusOK, "choices.0.text", base)
	complete("anything").expect(t, http.StatusOK, "choices.0.text", base, "model", "anything")
	equal(t, "the adapter's text is the base's", complete("base:lora").expect(t, http.StatusOK).field("choices.0.text") == base, false)
	complete("base:other").expect(t, http.StatusBadRequest)

	respond := func(model string) reply { return c.post("/v1/responses", `{"model":%q,"input":"a"}`, model) }
	const text = "output.0.content.0.text"
	respond("base:lora").expect(t, http.StatusOK, text, respond("base").field(text))
	respond("anything").expect(t, http.StatusNotFound)
}

func TestAdaptersAreListedOnceLoaded(t *testing.T) {
	c := start(t, Config{Instant: true, Models: []string{"base"}, OnDemand: []string{"found"}})
	c.get("/v1/models").expect(t, http.StatusOK, "data.#.id", `["base"]`)
	c.post("/load_lora_adapter", `{"lora_name":"given"}`).expect(t, http.StatusNotFound)
	c.post("/v1/load_lora_adapter", `{"lora_name":"given"}`).expect(t, http.StatusOK)
	c.post("/v1/load_lora_adapter", `{"lora_name":"given"}`).expect(t, http.StatusBadRequest)
	c.post("/tokenize", `{"model":"found","prompt":"a"}`).expect(t, http.StatusOK)
	c.post("/tokenize", `{"model":"other","prompt":"a"}`).expect(t, http.StatusNotFound)
	c.get("/v1/models").expect(t, http.StatusOK, "data.#.id", `["base","given","found"]`)
}
