package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Answer is the reply to one sample request.
type Answer struct {
	Replica, Text              string
	PromptTokens, CachedTokens int
	Took                       time.Duration
}

func (f *Fleet) sendTurn(ctx context.Context, client *http.Client, messages []message) (Answer, error) {
	body, err := json.Marshal(map[string]any{"model": Model, "max_tokens": 4, "messages": messages})
	if err != nil {
		return Answer{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+f.Router.Addr()+"/v1/chat/completions", bytes.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	sent := time.Now()
	reply, err := client.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer reply.Body.Close()
	var completion struct {
		Choices []struct{ Message struct{ Content string } }
		Usage   struct {
			Prompt  int `json:"prompt_tokens"`
			Details struct {
				Cached int `json:"cached_tokens"`
			} `json:"prompt_tokens_details"`
		}
	}
	if err := json.NewDecoder(reply.Body).Decode(&completion); err != nil || len(completion.Choices) == 0 {
		return Answer{}, fmt.Errorf("a sample request got %s and no answer", reply.Status)
	}
	return Answer{
		Replica: reply.Header.Get("X-Warmgate-Replica"), Text: completion.Choices[0].Message.Content,
		PromptTokens: completion.Usage.Prompt, CachedTokens: completion.Usage.Details.Cached,
		Took: time.Since(sent),
	}, nil
}
