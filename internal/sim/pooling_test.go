package sim

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"net/http"
	"testing"

	"github.com/tidwall/gjson"
)

func TestEmbeddingsAreUnitVectorsInEitherEncoding(t *testing.T) {
	c := start(t, Config{Instant: true})
	floats := c.post("/v1/embeddings", `{"input":["X","Y"],"dimensions":8}`).expect(t, http.StatusOK, "data.1.embedding.#", "8", "usage.total_tokens", "2")
	packed, err := base64.StdEncoding.DecodeString(c.post("/v1/embeddings", `{"input":"Y","dimensions":8,"encoding_format":"base64"}`).field("data.0.embedding"))
	if err != nil {
		t.Fatal(err)
	}
	var squares float64
	for i, value := range gjson.Get(floats.body, "data.1.embedding").Array() {
		equal(t, "component", math.Float32frombits(binary.LittleEndian.Uint32(packed[4*i:])), float32(value.Float()))
		squares += value.Float() * value.Float()
	}
	equal(t, "is of unit length", math.Abs(squares-1) < 1e-5, true)
	equal(t, "generated tokens", c.Stats().GeneratedTokens, 0)
}

func TestRerankPutsTheBestScoreFirst(t *testing.T) {
	c := start(t, Config{Instant: true})
	const documents = `["a","b","c","d","e"]`
	var best gjson.Result
	for _, scored := range gjson.Parse(c.post("/score", `{"text_1":"q","text_2":%s}`, documents).field("data")).Array() {
		if scored.Get("score").Float() > best.Get("score").Float() {
			best = scored
		}
	}
	c.post("/v1/rerank", `{"query":"q","documents":%s,"top_n":2}`, documents).expect(t, http.StatusOK,
		"results.#", "2", "results.0.index", best.Get("index").String(), "results.0.relevance_score", best.Get("score").String())
	c.post("/score", `{"queries":["p","q"],"documents":%s}`, documents).expect(t, http.StatusBadRequest)
	c.post("/score", `{}`).expect(t, http.StatusBadRequest)
}
