package openai

import (
	"bytes"
	"encoding/json"
	"errors"
)

// ReadTokens appends the token ids in a reply of an engine's tokenize or render route to ids.
func ReadTokens(reply []byte, ids []uint32) ([]uint32, error) {
	type tokens struct {
		Rendered  []uint32 `json:"token_ids"`
		Tokenized []uint32 `json:"tokens"`
	}
	var prompts [1]tokens
	var target any = &prompts[0]
	if bytes.HasPrefix(bytes.TrimSpace(reply), []byte("[")) { // Completions are rendered as a list.
		target = &prompts
	}
	// The decoder's error is left out: it may quote the reply, and the reply the prompt.
	if json.Unmarshal(reply, target) != nil || len(prompts[0].Rendered)+len(prompts[0].Tokenized) == 0 {
		return nil, errors.New("the reply holds no token ids")
	}
	if len(prompts[0].Rendered) > 0 {
		return append(ids, prompts[0].Rendered...), nil
	}
	return append(ids, prompts[0].Tokenized...), nil
}
