package prompt

import "github.com/warmgate/warmgate/inference"

// TokenRoute describes the HTTP routes by which an engine returns the tokens of a prompt.
type TokenRoute struct {
	Name       string // "render" or "tokenize"
	Chat, Text string // the paths for a chat and for a completion's prompt
	Partial    bool   // the Chat path reads only some of a chat's fields, and ignores the rest
	// Messages and Responses are the paths for requests of those APIs. They are empty if the engine has none.
	Messages, Responses string
}

const renderChat = "/v1/chat/completions/render"

// TokenRoutes returns the routes that an engine of that kind may have, the most accurate first. The remedy tells
// an operator what to do if none of them answers.
func TokenRoutes(kind inference.Engine) (routes []TokenRoute, remedy string) {
	switch kind {
	case inference.VLLM, inference.Generic:
		return []TokenRoute{
			{Name: "render", Chat: renderChat, Text: "/v1/completions/render", Messages: "/v1/messages/render", Responses: "/v1/responses/render"},
			{Name: "tokenize", Chat: "/tokenize", Text: "/tokenize", Partial: true},
		}, "start vLLM with --enable-scale-out"
	case inference.SGLang:
		return []TokenRoute{{Name: "tokenize", Chat: "/v1/tokenize", Text: "/v1/tokenize"}},
			"use a release of SGLang that tokenizes chats, without --skip-tokenizer-init"
	case inference.TRTLLM:
		return []TokenRoute{{Name: "render", Chat: renderChat, Text: "/_internal/tokenize"}},
			"start TensorRT-LLM with TRTLLM_ENABLE_RENDER_ENDPOINTS=1"
	default:
		return nil, "no flag of this engine turns such a route on"
	}
}
