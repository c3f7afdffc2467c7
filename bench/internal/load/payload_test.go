package load

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

func TestChatRequestIsARealisticChatOfExactSize(t *testing.T) {
	for _, tc := range []struct {
		size, messages int
		stream         bool
	}{{1 << 10, 4, false}, {1 << 10, 4, true}, {64 << 10, 32, false}} {
		body := ChatRequest(tc.size, tc.stream)
		var chat struct {
			Model    string    `json:"model"`
			Stream   bool      `json:"stream"`
			Messages []message `json:"messages"`
		}
		if err := json.Unmarshal(body, &chat); err != nil {
			t.Fatalf("%+v: %v", tc, err)
		}
		if len(body) != tc.size || len(chat.Messages) != tc.messages || chat.Stream != tc.stream || chat.Model != Model {
			t.Errorf("%+v: got %d bytes: %.1024s", tc, len(body), body)
		}
		for _, escape := range []string{`\n`, `\"`, `\\`} {
			if !bytes.Contains(body, []byte(escape)) {
				t.Errorf("%+v: no %s in the body", tc, escape)
			}
		}
	}
}

func TestRepliesAreJSONOfTheStatedSize(t *testing.T) {
	for _, reply := range append([]string{modelList, ChatReply, usageEvent(3)}, tokenEvents...) {
		if !json.Valid([]byte(strings.TrimPrefix(reply, "data: "))) {
			t.Errorf("not JSON: %s", reply)
		}
	}
	if n := len(ChatReply); n < 550 || n > 650 {
		t.Errorf("reply has %d bytes, want about 600", n)
	}
	for _, event := range tokenEvents {
		if n := len(event); n < 180 || n > 220 {
			t.Errorf("event has %d bytes, want about 200", n)
		}
	}
}
