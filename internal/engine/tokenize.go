package engine

import (
	"context"
	"fmt"
	"net/http"

	"github.com/warmgate/warmgate/internal/openai"
)

// Tokens posts one prompt to a path of a prompt.TokenRoute, and appends the engine's token ids to ids.
// The transport may read body after Tokens has returned.
func (c Client) Tokens(ctx context.Context, path string, body []byte, ids []uint32) ([]uint32, error) {
	reply, err := c.do(ctx, http.MethodPost, path, body, maxReply)
	if err != nil {
		return nil, err
	}
	if ids, err = openai.ReadTokens(reply.body, ids); err != nil {
		return nil, fmt.Errorf("POST %s: %w", path, err)
	}
	return ids, nil
}
