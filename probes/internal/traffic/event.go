package traffic

import (
	"bytes"
	"time"

	"github.com/warmgate/warmgate/internal/openai"
)

// readEvent is readChunk for the Messages and Responses APIs. Their events count no tokens until the last.
func (s *stream) readEvent(event []byte, now time.Time) {
	s.usage = s.observer.Usage // It has already read this line.
	var c choice
	switch kind, _ := openai.Text(openai.Member(event, "type")); string(kind) {
	case "content_block_start":
		c = parseBlock(openai.Member(event, "content_block"))
	case "content_block_delta":
		c = parseBlock(openai.Member(event, "delta"))
	case "response.output_text.delta", "response.refusal.delta":
		setText(&c.answer, openai.Member(event, "delta"))
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta":
		setText(&c.reasoning, openai.Member(event, "delta"))
	case "response.output_item.added":
		c.calls = bytes.HasSuffix(openai.Member(openai.Member(event, "item"), "type"), []byte(`_call"`))
	case "response.function_call_arguments.delta", "response.custom_tool_call_input.delta":
		c.calls = true
	case "response.completed", "response.incomplete":
		usage := openai.Member(openai.Member(event, "response"), "usage")
		s.timer.reasoningTokens, _ = count(openai.Member(openai.Member(usage, "output_tokens_details"), "reasoning_tokens"))
	}
	s.note(c, now)
}

// parseBlock reads the start of a content block of the Messages API, or a delta to one.
func parseBlock(block []byte) (c choice) {
	for key, value := range openai.Members(block) {
		switch string(key) {
		case "text":
			setText(&c.answer, value)
		case "thinking":
			setText(&c.reasoning, value)
		case "type":
			c.calls = string(value) == `"tool_use"` || string(value) == `"input_json_delta"`
		}
	}
	return c
}
