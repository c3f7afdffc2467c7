package load

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net"

	"github.com/valyala/fasthttp"

	"github.com/warmgate/warmgate/probes/workload"
)

const (
	chatTurns    = 16
	answerTokens = 8
)

// RunChats holds chats with a simulated engine, back to back on each of n connections, until Finish. Each grows to the
// given number of tokens, and no two turns have the same text.
func (c *Client) RunChats(ctx context.Context, tokens, n int) {
	for i := range n {
		c.connect(ctx, func(conn net.Conn, replies *bufio.Reader) error {
			var reply fasthttp.Response
			// The first chats start part way, so that any window has turns of every length.
			current := newChat(tokens)
			for range i % chatTurns {
				current.grow()
			}
			for c.finished.Load() == nil {
				if current.turns == chatTurns {
					current = newChat(tokens)
				}
				current.grow()
				if _, err := conn.Write(c.post(current.body())); err != nil {
					return err
				}
				if err := readReply(replies, &reply); err != nil {
					return err
				}
				if err := checkUsage(reply.Body(), current.words, answerTokens); err != nil {
					return err
				}
				c.received.Add(1)
			}
			return nil
		})
	}
}

type chat struct {
	text         workload.Text
	messageWords int
	turns, words int
	messages     []byte // each followed by a comma
}

func newChat(tokens int) *chat {
	return &chat{text: workload.NewText(), messageWords: tokens / (2 * chatTurns)}
}

// grow adds two messages. The engine's own answers are too short to be among them.
func (c *chat) grow() {
	first := "assistant"
	c.turns++
	if c.turns == 1 {
		first = "system"
	}
	for _, role := range []string{first, "user"} {
		c.messages = fmt.Appendf(c.messages, `{"role":%q,"content":"`, role)
		c.messages = append(c.text.Append(c.messages, uint64(c.words), c.messageWords), `"},`...)
		c.words += c.messageWords
	}
}

func (c *chat) body() []byte {
	return fmt.Appendf(nil, `{"messages":[%s],"model":%q,"max_tokens":%d}`, c.messages[:len(c.messages)-1], Model, answerTokens)
}

// checkUsage fails unless the engine got the whole prompt and gave the whole answer.
func checkUsage(reply []byte, leastPrompt, completion int) error {
	var parsed struct {
		Usage struct {
			Prompt     int `json:"prompt_tokens"`
			Completion int `json:"completion_tokens"`
		} `json:"usage"`
	}
	if err := json.Unmarshal(reply, &parsed); err != nil || parsed.Usage.Prompt < leastPrompt || parsed.Usage.Completion != completion {
		return fmt.Errorf("want usage of at least %d and exactly %d tokens: %.1000q", leastPrompt, completion, reply)
	}
	return nil
}
