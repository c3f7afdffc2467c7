package resume

import (
	"fmt"

	"github.com/warmgate/warmgate/internal/openai"
)

// chatFormat is a stream of chat or completion chunks, with one choice.
type chatFormat struct {
	completions bool
	first       raw
	calls       int
	finished    bool
}

func firstChoice(event raw) raw {
	for choice := range openai.Elements(event.get("choices")) {
		return choice
	}
	return nil
}

func (c *chatFormat) read(event raw) (u update, err error) {
	if string(event) == done {
		return update{last: true}, nil
	}
	c.first = c.first.or(event)
	choice := firstChoice(event)
	u.finish, u.usage = choice.get("finish_reason").text(), event.get("usage")
	c.finished = c.finished || u.finish != ""
	if len(event.get("choices").elements()) > 1 || choice.get("index").count() > 0 {
		return u, unfaithful("it has several choices")
	}
	for _, list := range [...]raw{choice.get("token_ids"), choice.get("logprobs", "content"), choice.get("logprobs", "tokens")} {
		u.tokens = max(u.tokens, len(list.elements()))
	}
	if c.completions {
		u.add(content, choice.get("text"))
		return u, nil
	}
	delta := choice.get("delta")
	for key, value := range openai.Members(delta) {
		switch string(key) {
		case "role", "content", "reasoning", "reasoning_content", "tool_calls":
		default:
			if string(value) != "null" && raw(value).isSet() {
				return u, errUnknownPart
			}
		}
	}
	u.add(reasoning, delta.get("reasoning").or(delta.get("reasoning_content"))) // Some engines fill both.
	u.add(content, delta.get("content"))
	for _, toolCall := range delta.get("tool_calls").elements() {
		function := toolCall.get("function")
		p := piece{kind: arguments, call: toolCall.get("index").count(), text: function.get("arguments").text()}
		name := function.get("name").text()
		if p.call > c.calls || p.call == c.calls && name == "" {
			return u, unfaithful("a tool call begins without its name, or out of order")
		}
		if p.call == c.calls {
			c.calls++
			p.opens = &call{id: toolCall.get("id").text(), name: name}
		}
		u.pieces = append(u.pieces, p)
	}
	return u, nil
}

func (u *update) add(k kind, text raw) {
	if text := text.text(); text != "" {
		u.pieces = append(u.pieces, piece{kind: k, text: text})
	}
}

// write keeps all of the source's event but its ids, its text and its usage.
func (c *chatFormat) write(u update, source raw) ([]byte, error) {
	if u.last {
		return []byte("data: " + done + "\n\n"), nil
	}
	if c.finished {
		u.finish = ""
	}
	var choices []raw
	switch choice := firstChoice(source); {
	case len(u.pieces) > 0 || u.finish != "" || u.tokens > 0:
		key, text := "delta", c.delta(u.pieces, choice.get("delta"))
		if c.completions {
			key, text = "text", text.get("content").or(encode(""))
		}
		finish := null
		if u.finish != "" {
			finish = encode(u.finish)
		}
		choices = append(choices, choice.or(object("index", 0)).with(set(key, text), set("finish_reason", finish)))
	case u.usage == nil || choice != nil:
		return nil, nil
	}
	changes := []openai.Change{set("choices", choices), set("usage", u.usage)}
	for _, key := range [...]string{"id", "object", "created", "model"} {
		changes = append(changes, set(key, c.first.get(key)))
	}
	event := source.or(raw("{}")).with(changes...)
	_, err := c.read(event)
	return fmt.Appendf(nil, "data: %s\n\n", event), err
}

func (c *chatFormat) delta(pieces []piece, source raw) raw {
	var changes []openai.Change
	var calls []raw
	for _, p := range pieces {
		switch {
		case p.kind == content:
			changes = append(changes, set("content", p.text))
		case p.kind == reasoning:
			for _, key := range [...]string{"reasoning", "reasoning_content"} {
				if source.get(key).isSet() {
					changes = append(changes, set(key, p.text))
				}
			}
		case p.opens != nil:
			calls = append(calls, object("index", p.call, "id", p.opens.id, "type", "function", "function", object("name", p.opens.name, "arguments", p.text)))
		default:
			calls = append(calls, object("index", p.call, "function", object("arguments", p.text)))
		}
	}
	if calls != nil {
		changes = append(changes, set("tool_calls", calls))
	}
	return raw("{}").with(changes...)
}
