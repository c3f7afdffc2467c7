package inference

import "slices"

// Isolation is how an engine keeps one tenant's requests from the prompts that it has cached for another.
type Isolation uint8

// The kinds of isolation.
const (
	NotIsolated Isolation = iota
	BySalt                // it caches prompts apart for each cache_salt
	ByNoReuse             // it reads no cache for a request whose cache_prompt is false
)

// isolations lists the routes on which each engine heeds its field. The others ignore the field, or refuse it.
var isolations = map[Engine]struct {
	kind    Isolation
	routes  []string
	summary string
}{
	VLLM: {
		BySalt,
		[]string{
			"/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages", "/v1/chat/completions/batch",
			"/v1/embeddings", "/rerank", "/v1/rerank", "/v2/rerank", "/score", "/v1/score",
			"/classify", "/pooling", "/generative_scoring", "/v1/systemone",
		},
		"cache_salt, except on Cohere's chat and embed routes and on audio",
	},
	SGLang: {
		BySalt,
		[]string{"/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages", "/generate"},
		"cache_salt, on chat, completions, Responses, Messages and /generate only",
	},
	TRTLLM: {BySalt, []string{"/v1/chat/completions"}, "cache_salt, on chat only"},
	LlamaCpp: {
		ByNoReuse,
		[]string{
			"/v1/chat/completions", "/v1/completions", "/v1/responses",
			"/chat/completions", "/completions", "/responses", "/completion", "/infill",
		},
		"no reuse of prompts, except on embeddings, rerank and audio; Messages are refused",
	},
}

// Isolation returns how the engine keeps tenants apart on the route with that path.
func (e Engine) Isolation(route string) Isolation {
	if known := isolations[e]; slices.Contains(known.routes, route) {
		return known.kind
	}
	return NotIsolated
}

// DescribeIsolation tells an operator how the engine keeps tenants apart, or that it cannot.
func (e Engine) DescribeIsolation() string {
	if known, ok := isolations[e]; ok {
		return known.summary
	}
	return "nothing: the router knows no way to do so on this engine"
}
