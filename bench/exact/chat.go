package main

import (
	"context"
	"encoding/json/v2"
	"errors"
	"strings"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/prompt"
)

// messageBytes is some 500 tokens.
const messageBytes = 2000

// A chat grows by real text that it never repeats: questions in English, answers in code.
type chat struct {
	Model    string    `json:"model"`
	Stream   bool      `json:"stream"`
	Messages []message `json:"messages"`

	english, code string // what is yet to be used
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// newChat returns a chat of a system prompt and a first question.
func newChat(english, code corpus) (*chat, error) {
	c := &chat{Model: modelName, Stream: true, english: strings.Join(english.texts, ""), code: strings.Join(code.texts, "")}
	return c, errors.Join(c.say("system", &c.english, 4*messageBytes), c.say("user", &c.english, messageBytes))
}

// grow adds an answer and the next question.
func (c *chat) grow() error {
	return errors.Join(c.say("assistant", &c.code, messageBytes), c.say("user", &c.english, messageBytes))
}

func (c *chat) say(role string, source *string, size int) error {
	if len(*source) < size {
		return errors.New("the chat has used up its corpus")
	}
	text := (*source)[:size]
	*source = (*source)[size:]
	c.Messages = append(c.Messages, message{role, strings.ToValidUTF8(text, "")})
	return nil
}

func (c *chat) body() ([]byte, error) { return json.Marshal(c) }

func (c *chat) tokens(ctx context.Context, encoder prompt.Encoder) ([]uint32, error) {
	body, err := c.body()
	if err != nil {
		return nil, err
	}
	tokens, err := encoder.Encode(ctx, inference.Chat, body, nil)
	return tokens.IDs, err
}
