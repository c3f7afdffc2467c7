package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

var (
	systemPrompt = strings.Repeat("You answer questions about running language models. Be brief and exact. ", 20)
	questions    = []string{
		"What is a KV cache?", "Why batch requests?", "What is prefill?",
		"What limits decode speed?", "When does a prefix hit?", "What does a router add?",
	}
)

// Answer is what one sample request got.
type Answer struct {
	Question, Replica, Text                      string
	PromptTokens, CachedTokens, CompletionTokens int
	Took                                         time.Duration
}

// Ask sends the sample questions through the router, one after another.
func (f *Fleet) Ask(ctx context.Context) ([]Answer, error) {
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	answers := make([]Answer, len(questions))
	for i, question := range questions {
		var err error
		if answers[i], err = f.ask(ctx, client, question); err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func (f *Fleet) ask(ctx context.Context, client *http.Client, question string) (Answer, error) {
	body, err := json.Marshal(map[string]any{"model": Model, "max_tokens": 12, "messages": []map[string]string{
		{"role": "system", "content": systemPrompt}, {"role": "user", "content": question},
	}})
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
			Prompt     int `json:"prompt_tokens"`
			Completion int `json:"completion_tokens"`
			Details    struct {
				Cached int `json:"cached_tokens"`
			} `json:"prompt_tokens_details"`
		}
	}
	if err := json.NewDecoder(reply.Body).Decode(&completion); err != nil || len(completion.Choices) == 0 {
		return Answer{}, fmt.Errorf("a sample request got %s and no answer", reply.Status)
	}
	return Answer{
		Question: question, Replica: reply.Header.Get("X-Warmgate-Replica"), Text: completion.Choices[0].Message.Content,
		PromptTokens: completion.Usage.Prompt, CachedTokens: completion.Usage.Details.Cached, CompletionTokens: completion.Usage.Completion,
		Took: time.Since(sent),
	}, nil
}
