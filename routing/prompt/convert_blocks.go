package prompt

import (
	"slices"

	"github.com/warmgate/warmgate/internal/openai"
)

// turnBuilder makes a chat's messages of the content blocks in one turn of the Messages API.
type turnBuilder struct {
	conversion

	before   []draft // tool results, and on SGLang the user's text between them
	message  draft
	parts    []raw
	thoughts []raw
}

func (t *turnBuilder) add(block raw) error {
	var v [8][]byte
	openai.Pick(block, []string{"type", "text", "thinking", "id", "name", "input", "tool_use_id", "content"}, v[:])
	text, thinking, id, name, input := raw(v[1]), raw(v[2]), raw(v[3]), raw(v[4]), raw(v[5])
	switch kind := raw(v[0]).word(); {
	case kind == "text":
		if text.hasText() || t.sglang && text.isString() {
			t.parts = append(t.parts, textPart(text))
		}
	case kind == "image":
		t.parts = append(t.parts, unknownPart)
	case kind == "thinking":
		if thinking.hasText() || !t.sglang && thinking.isString() {
			t.thoughts = append(t.thoughts, thinking)
		}
	case kind == "tool_use" && id.hasText(): // Without an id, the engine makes one up.
		t.message.calls = append(t.message.calls, toolCall(id, name.or(emptyText), quote(input.or(raw("{}")))))
	case kind == "tool_result" && t.message.role == "user":
		return t.addResult(raw(v[6]).or(emptyText), v[7])
	case kind == "tool_reference", kind == "redacted_thinking" && !t.sglang:
	default:
		return unsupported("a content block is of a kind that is not converted")
	}
	return nil
}

func (t *turnBuilder) addResult(id, content raw) error {
	blocks, err := content.list()
	if err != nil {
		return err
	}
	var texts, images []raw
	references := false
	for _, block := range blocks {
		switch text := raw(block).field("text"); raw(block).field("type").word() {
		case "text":
			if text.isString() && (!t.sglang || images == nil && !references) {
				texts = append(texts, text)
			}
		case "image":
			images = []raw{unknownPart} // Nothing after the first is known.
		case "tool_reference":
			references = true
		case "search_result":
			if t.sglang {
				return unsupported("a tool's result is a search result")
			}
		}
	}
	result := draft{role: "tool", callID: id, content: content}
	if t.sglang {
		t.flushUser()
		var parts []raw
		for _, text := range withoutEmpty(texts) {
			parts = append(parts, textPart(text))
		}
		if !content.isString() {
			result.content = contentOf(append(parts, images...)).or(emptyText)
		}
		if len(parts) > 0 || !references {
			t.before = append(t.before, result)
		}
	} else {
		if !content.isString() {
			result.content = joinText(texts, `\n`)
		}
		t.before = append(t.before, result)
		if images != nil {
			t.before = append(t.before, draft{role: "user", content: array(images)})
		}
	}
	if references {
		t.before = append(t.before, draft{role: "tool", callID: id, content: array([]raw{unknownPart})})
	}
	return nil
}

func (t *turnBuilder) flushUser() {
	if len(t.parts) > 0 {
		t.before = append(t.before, draft{role: "user", content: contentOf(t.parts)})
		t.parts = nil
	}
}

func (t *turnBuilder) finish() []draft {
	if t.message.role == "user" {
		t.flushUser()
		return t.before
	}
	switch {
	case len(t.thoughts) == 0:
	case !t.sglang:
		t.message.reasoning = joinText(t.thoughts, "")
	case t.history == reasoningInField:
		t.message.reasoning = joinText(t.thoughts, `\n`)
	case t.history == reasoningInText:
		t.parts = slices.Insert(t.parts, 0, textPart(surround("<think>", joinText(t.thoughts, `\n`), `\n</think>`)))
	}
	t.message.content = contentOf(t.parts)
	if t.sglang && len(t.message.calls) == 0 {
		t.message.content = t.message.content.or(emptyText)
	}
	return []draft{t.message}
}
