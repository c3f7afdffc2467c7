// Package openai reads OpenAI-style requests and replies in place.
package openai

import (
	"bytes"
	"net/http"

	"github.com/warmgate/warmgate/inference"
)

// Encoding is the form of a route's request body.
type Encoding uint8

// The encodings.
const (
	JSON Encoding = iota
	Multipart
	NoBody
)

// Route is a path that is forwarded to engines. No other is: engines have unguarded admin routes, and
// some that run a model, such as /vertex_generate, take router-only fields at depths where they are not dropped.
type Route struct {
	Name         string // the path as metrics and logs show it
	API          inference.API
	Encoding     Encoding
	Methods      []string
	NotCacheable bool // no prefix cache can help, as for /tokenize or an audio transcription
}

// These routes give their prompts in fields of their own.
const (
	batchChatPath = "/v1/chat/completions/batch"
	generatePath  = "/generate"
)

var (
	post   = []string{http.MethodPost}
	routes = byName([]*Route{
		{"/v1/chat/completions", inference.Chat, JSON, post, false},
		{"/v1/completions", inference.Completions, JSON, post, false},
		{"/v1/responses", inference.Responses, JSON, post, false},
		{"/v1/messages", inference.Messages, JSON, post, false},
		{"/v1/messages/count_tokens", inference.Other, JSON, post, true},
		{"/v1/embeddings", inference.Other, JSON, post, false},
		{"/rerank", inference.Other, JSON, post, false},
		{"/v1/rerank", inference.Other, JSON, post, false},
		{"/v2/rerank", inference.Other, JSON, post, false},
		{"/score", inference.Other, JSON, post, false},
		{"/v1/score", inference.Other, JSON, post, false},
		{"/tokenize", inference.Other, JSON, post, true},
		{"/v1/tokenize", inference.Other, JSON, post, true},
		{"/detokenize", inference.Other, JSON, post, true},
		{"/v1/detokenize", inference.Other, JSON, post, true},
		{"/v1/audio/transcriptions", inference.Other, Multipart, post, true},
		{"/v1/audio/translations", inference.Other, Multipart, post, true},

		// These are vLLM's own. SGLang has /classify and /v1/systemone too.
		{"/classify", inference.Other, JSON, post, false},
		{"/pooling", inference.Other, JSON, post, false},
		{"/generative_scoring", inference.Other, JSON, post, false},
		{"/v1/systemone", inference.Other, JSON, post, false},
		{"/v2/embed", inference.Other, JSON, post, false},
		{batchChatPath, inference.Other, JSON, post, false},
		{"/cohere/v2/chat", inference.Other, JSON, post, false},

		// These are SGLang's own.
		{generatePath, inference.Other, JSON, post, false},
		{"/encode", inference.Other, JSON, post, false},
		{"/v1/classify", inference.Other, JSON, post, false},
		{"/v1/decisions", inference.Other, JSON, post, false},
		{"/api/chat", inference.Other, JSON, post, false},
		{"/api/generate", inference.Other, JSON, post, false},

		// These are llama.cpp's own. Its /completions does not answer as /v1/completions does.
		{"/chat/completions", inference.Chat, JSON, post, false},
		{"/responses", inference.Responses, JSON, post, false},
		{"/completion", inference.Other, JSON, post, false},
		{"/completions", inference.Other, JSON, post, false},
		{"/infill", inference.Other, JSON, post, false},
		{"/embedding", inference.Other, JSON, post, false},
		{"/embeddings", inference.Other, JSON, post, false},
		{"/reranking", inference.Other, JSON, post, false},
		{"/v1/reranking", inference.Other, JSON, post, false},
		{"/apply-template", inference.Other, JSON, post, true},
		{"/chat/completions/input_tokens", inference.Other, JSON, post, true},
		{"/v1/chat/completions/input_tokens", inference.Other, JSON, post, true},
		{"/responses/input_tokens", inference.Other, JSON, post, true},
		{"/v1/responses/input_tokens", inference.Other, JSON, post, true},
		{"/audio/transcriptions", inference.Other, Multipart, post, true},
	})
	storedRoutes = map[string]*Route{
		"":            {"/v1/responses/{id}", inference.Other, NoBody, []string{http.MethodGet, http.MethodDelete}, true},
		"cancel":      {"/v1/responses/{id}/cancel", inference.Other, NoBody, post, true},
		"input_items": {"/v1/responses/{id}/input_items", inference.Other, NoBody, []string{http.MethodGet}, true},
	}
)

func byName(list []*Route) map[string]*Route {
	index := make(map[string]*Route, len(list))
	for _, route := range list {
		index[route.Name] = route
	}
	return index
}

// AnswerAPI is the API whose shape the route's answers have.
func (r *Route) AnswerAPI() inference.API {
	if r.Name == batchChatPath {
		return inference.Chat
	}
	return r.API
}

// Match finds the route of a path, as sent: nothing is decoded, so the engine sees the path that was
// checked. It also returns the id of the stored response that the path names, if any.
func Match(path []byte) (route *Route, responseID []byte) {
	if route := routes[string(path)]; route != nil {
		return route, nil
	}
	rest, ok := bytes.CutPrefix(path, []byte("/v1/responses/"))
	id, action, hasAction := bytes.Cut(rest, []byte{'/'})
	if !ok || !validID(id) || hasAction && len(action) == 0 {
		return nil, nil
	}
	return storedRoutes[string(action)], id
}

// maxID bounds the ids of stored responses. Engines' are under 64 bytes.
const maxID = 256

func validID(id []byte) bool {
	for i, c := range id {
		alphanumeric := '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
		if !alphanumeric && (i == 0 || c != '_' && c != '-' && c != '.') {
			return false
		}
	}
	return len(id) > 0 && len(id) <= maxID
}
