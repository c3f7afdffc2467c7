package sim

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// The routes in this file pool a prompt into numbers: they need a prefill and no decode.

const maxEmbeddingSize = 4096

func (x *exchange) embeddings() error {
	var req struct {
		modelSelector

		Input          promptList `json:"input"`
		Dimensions     int        `json:"dimensions"`
		EncodingFormat string     `json:"encoding_format"`
	}
	if err := x.decode(&req); err != nil {
		return err
	}
	if req.Dimensions < 0 || req.Dimensions > maxEmbeddingSize {
		return badRequest("dimensions", "dimensions must be from 1 to %d.", maxEmbeddingSize)
	}
	j, err := x.run(jobSpec{modelSelector: req.modelSelector, prompts: req.Input, prefillOnly: true})
	if err != nil {
		return err
	}
	data := make([]object, len(j.sequences))
	for i, q := range j.sequences {
		vector := q.seed.embedding(cmp.Or(req.Dimensions, embeddingSize))
		data[i] = object{"index": i, "object": "embedding", "embedding": vector}
		if req.EncodingFormat == "base64" { // which is how JSON carries a []byte
			if data[i]["embedding"], err = binary.Append(nil, binary.LittleEndian, vector); err != nil {
				return err
			}
		}
	}
	return x.reply(j.envelope("embd-", "list").with(object{"data": data, "usage": x.openAIUsage(j, false)}))
}

// classify answers as vLLM does for a model with two labels.
func (x *exchange) classify() error {
	var req struct {
		modelSelector

		Input promptList `json:"input"`
	}
	if err := x.decode(&req); err != nil {
		return err
	}
	j, err := x.run(jobSpec{modelSelector: req.modelSelector, prompts: req.Input, prefillOnly: true})
	if err != nil {
		return err
	}
	data := make([]object, len(j.sequences))
	for i, q := range j.sequences {
		score, label := q.seed.score(), "LABEL_0"
		if score > 0.5 {
			label = "LABEL_1"
		}
		data[i] = object{"index": i, "label": label, "probs": []float64{1 - score, score}, "num_classes": 2}
	}
	return x.reply(j.envelope("classify-", "list").with(object{"data": data, "usage": x.openAIUsage(j, false)}))
}

func (x *exchange) rerank() error {
	var req struct {
		modelSelector

		Query     string   `json:"query"`
		Documents []string `json:"documents"`
		TopN      int      `json:"top_n"`
	}
	if err := x.decode(&req); err != nil {
		return err
	}
	j, err := x.scorePairs(req.modelSelector, []string{req.Query}, req.Documents)
	if err != nil {
		return err
	}
	ranked := slices.SortedStableFunc(slices.Values(j.sequences), func(a, b *sequence) int {
		return cmp.Compare(b.seed.score(), a.seed.score())
	})
	if req.TopN > 0 {
		ranked = ranked[:min(req.TopN, len(ranked))]
	}
	results := make([]object, len(ranked))
	for rank, q := range ranked {
		i := slices.Index(j.sequences, q)
		results[rank] = object{"index": i, "document": object{"text": req.Documents[i]}, "relevance_score": q.seed.score()}
	}
	tokens := j.usage().prompt
	return x.reply(object{
		"id": "score-" + j.id, "model": j.model, "results": results,
		"usage": object{"prompt_tokens": tokens, "total_tokens": tokens},
	})
}

func (x *exchange) score() error {
	var req struct {
		modelSelector

		Queries   oneOrMany[string] `json:"queries"`
		Documents oneOrMany[string] `json:"documents"`
		Text1     oneOrMany[string] `json:"text_1"` // the older names of the same
		Text2     oneOrMany[string] `json:"text_2"`
	}
	if err := x.decode(&req); err != nil {
		return err
	}
	j, err := x.scorePairs(req.modelSelector, slices.Concat(req.Queries, req.Text1), slices.Concat(req.Documents, req.Text2))
	if err != nil {
		return err
	}
	data := make([]object, len(j.sequences))
	for i, q := range j.sequences {
		data[i] = object{"index": i, "object": "score", "score": q.seed.score()}
	}
	return x.reply(j.envelope("score-", "list").with(object{"data": data, "usage": x.openAIUsage(j, false)}))
}

// scorePairs runs each document with its own query, or with the only one.
func (x *exchange) scorePairs(t modelSelector, queries, documents []string) (*job, error) {
	if len(queries) != 1 && len(queries) != len(documents) {
		return nil, badRequest("", "Input lengths must be either 1:1, 1:N or N:N.")
	}
	// A lone query is copied for every document, so bound both before that.
	if len(documents) > maxSequences || len(queries) == 1 && len(queries[0])*len(documents) > maxBody {
		return nil, badRequest("documents", "There are too many documents.")
	}
	prompts := make([]prompt, len(documents))
	for i, document := range documents {
		prompts[i] = textPrompt(queries[i%len(queries)] + endOfText + document)
	}
	return x.run(jobSpec{modelSelector: t, prompts: prompts, prefillOnly: true})
}

// poolingRoutes are the routes that run the model and generate no text.
func poolingRoutes() map[string]route {
	return map[string]route{
		"POST /classify":      inference((*exchange).classify),
		"POST /rerank":        inference((*exchange).rerank),
		"POST /v1/rerank":     inference((*exchange).rerank),
		"POST /v2/rerank":     inference((*exchange).rerank),
		"POST /score":         inference((*exchange).score),
		"POST /v1/score":      inference((*exchange).score),
		"POST /v1/embeddings": inference((*exchange).embeddings),
	}
}
