package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// Tokens posts one prompt to a path of a prompt.TokenRoute, and appends the engine's token ids to ids.
// The transport may read body after Tokens has returned.
func (c Client) Tokens(ctx context.Context, path string, body []byte, ids []uint32) ([]uint32, error) {
	reply, err := c.do(ctx, http.MethodPost, path, body, maxReply)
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
