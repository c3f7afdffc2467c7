package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// TokenRoute is a way to ask an engine for the tokens of a prompt.
type TokenRoute struct {
	Name       string // "render" or "tokenize"
	Chat, Text string // the paths for a chat and for a completion's prompt
	Partial    bool   // Chat knows only some of a chat's fields, and ignores the rest
}

const renderChat = "/v1/chat/completions/render"

// TokenRoutes returns the routes that an engine may have, the most faithful first,
// and what its operator can do if none of them answers.
func TokenRoutes(kind Kind) (routes []TokenRoute, remedy string) {
	switch kind {
	case VLLM, Generic:
		return []TokenRoute{
			{Name: "render", Chat: renderChat, Text: "/v1/completions/render"},
			{Name: "tokenize", Chat: "/tokenize", Text: "/tokenize", Partial: true},
		}, "start vLLM with --enable-scale-out"
	case SGLang:
		return []TokenRoute{{Name: "tokenize", Chat: "/v1/tokenize", Text: "/v1/tokenize"}},
			"use a release of SGLang that tokenizes chats, without --skip-tokenizer-init"
	case TRTLLM:
		return []TokenRoute{{Name: "render", Chat: renderChat, Text: "/_internal/tokenize"}},
			"start TensorRT-LLM with TRTLLM_ENABLE_RENDER_ENDPOINTS=1"
	default:
		return nil, "no flag of this engine turns such a route on"
	}
}

// Tokens posts one prompt to a path of a TokenRoute, and appends the engine's token ids to ids.
// The transport may read body after Tokens has returned.
func (c Client) Tokens(ctx context.Context, path string, body []byte, ids []uint32) ([]uint32, error) {
	reply, err := c.ask(ctx, http.MethodPost, path, body, maxReply)
	if err != nil {
		return nil, err
	}
	type prompt struct {
		Rendered  []uint32 `json:"token_ids"`
		Tokenized []uint32 `json:"tokens"`
	}
	var prompts [1]prompt
	var target any = &prompts[0]
	if bytes.HasPrefix(bytes.TrimSpace(reply.body), []byte("[")) { // Completions are rendered as a list.
		target = &prompts
	}
	// The decoder's error is left out: it may quote the reply, and the reply the prompt.
	if json.Unmarshal(reply.body, target) != nil || len(prompts[0].Rendered)+len(prompts[0].Tokenized) == 0 {
		return nil, fmt.Errorf("POST %s: the reply holds no token ids", path)
	}
	if len(prompts[0].Rendered) > 0 {
		return append(ids, prompts[0].Rendered...), nil
	}
	return append(ids, prompts[0].Tokenized...), nil
}
