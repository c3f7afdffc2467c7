package sim

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strconv"
	"strings"
)

// billingHeader starts the first system block of Claude Code's requests. vLLM drops that block, and SGLang does not.
const billingHeader = "x-anthropic-billing-header"

// contentBlock is a content block of the Messages API.
type contentBlock struct {
	Type     string  `json:"type"`
	Text     string  `json:"text"`
	Thinking string  `json:"thinking"`
	Source   rawJSON `json:"source"`
	Name     string  `json:"name"`
	Input    rawJSON `json:"input"`
	Content  blocks  `json:"content"` // of a tool's result
}

// blocks is a list of blocks, or a string, which reads as one block of text.
type blocks []contentBlock

func (b *blocks) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return json.UnmarshalDecode(dec, (*[]contentBlock)(b))
	}
	*b = blocks{{Type: "text"}}
	return json.UnmarshalDecode(dec, &(*b)[0].Text)
}

type anthropicTurn struct {
	Role    string `json:"role"`
	Content blocks `json:"content"`
}

type anthropicTool struct {
	Type        string  `json:"type"`
	Name        string  `json:"name"`
	Description string  `json:"description"`
	Schema      rawJSON `json:"input_schema"`
}

// messagesChat returns the chat that the engine makes of a request. SGLang is taken to have a reasoning parser.
func (x *exchange) messagesChat(req messagesRequest) (c conversation, err error) {
	sglang := x.isSGLang()
	c.Arguments, c.Effort = req.Arguments, req.OutputConfig.Effort
	if sglang {
		c.Arguments, c.Effort = templateArguments{}, ""
		if req.Thinking.Type != "" {
			c.Arguments.Thinking = new(req.Thinking.Type != "disabled")
		}
	} else if req.Thinking.Type == "disabled" {
		c.Effort = "none"
	}
	c.ToolChoice = rawJSON(strconv.Quote(req.ToolChoice.Type))
	if name := req.ToolChoice.Name; name != "" {
		choice, _ := encode(object{"name": name}) // It was decoded from JSON.
		c.ToolChoice = rawJSON(choice)
	}
	for _, t := range req.Tools {
		var schema map[string]rawJSON
		switch {
		case sglang && t.Type != "" && t.Type != "custom":
			continue
		case json.Unmarshal([]byte(t.Schema), &schema, jsontext.AllowDuplicateNames(true)) != nil || schema == nil:
			return c, schemaError("Field required: input_schema")
		case len(schema) == 0:
			t.Schema = `{"type":"object"}`
		case schema["type"] == "":
			t.Schema = t.Schema[:len(t.Schema)-1] + `,"type":"object"}`
		}
		c.Tools = append(c.Tools, tool{function{Name: t.Name, Description: t.Description, Parameters: t.Schema}})
	}
	for _, turn := range req.Messages {
		if turn.Role == "system" && !sglang {
			if text := systemText(turn.Content, sglang); text != "" {
				c.Messages = append(c.Messages, message{Role: "system", Content: content{text: text}})
			}
			continue
		}
		messages, err := turn.messages(sglang)
		if err != nil {
			return c, err
		}
		c.Messages = append(c.Messages, messages...)
	}
	return c.withSystem(systemText(req.System, sglang)), nil
}

func systemText(list blocks, sglang bool) string {
	var texts []string
	for _, b := range list {
		if b.Text != "" && (sglang || !strings.HasPrefix(b.Text, billingHeader)) {
			texts = append(texts, b.Text)
		}
	}
	if sglang {
		return strings.Join(texts, "\n")
	}
	return strings.Join(texts, "")
}

// messages puts each tool result in a message of its own. vLLM puts them all before the user's text, and SGLang keeps the order.
func (t anthropicTurn) messages(sglang bool) (list []message, err error) {
	m := message{Role: t.Role}
	var thoughts []string
	for _, b := range t.Content {
		switch b.Type {
		case "text":
			if b.Text != "" || sglang || len(t.Content) == 1 {
				m.Content.addText(b.Text)
			}
		case "image":
			m.Content.addImage([]byte(b.Source))
		case "thinking":
			thoughts = append(thoughts, b.Thinking)
		case "redacted_thinking":
			if sglang {
				return nil, badRequest("messages", "Anthropic redacted_thinking history is not supported")
			}
		case "tool_use":
			m.ToolCalls = append(m.ToolCalls, tool{function{Name: b.Name, Arguments: string(cmp.Or(b.Input, "{}"))}})
		case "tool_result":
			if sglang && m.Content.parts != nil {
				list = append(list, m)
				m = message{Role: t.Role}
			}
			list = append(list, b.result(sglang)...)
		default:
			return nil, schemaError("Input should be a known type of content block: %.40q", b.Type)
		}
	}
	m.Reasoning = strings.Join(thoughts, "")
	if sglang {
		m.Reasoning = strings.Join(slices.DeleteFunc(thoughts, func(s string) bool { return s == "" }), "\n")
	}
	if t.Role != "user" || m.Content.parts != nil {
		list = append(list, m)
	}
	return list, nil
}

// result converts a tool's result. vLLM moves its images to a user's message.
func (b contentBlock) result(sglang bool) []message {
	result, images := message{Role: "tool"}, message{Role: "user"}
	for _, part := range b.Content {
		switch {
		case part.Type == "text" && (part.Text != "" || !sglang):
			result.Content.addText(part.Text)
		case part.Type == "image" && sglang:
			result.Content.addImage([]byte(part.Source))
		case part.Type == "image":
			images.Content.addImage([]byte(part.Source))
		}
	}
	if images.Content.parts == nil {
		return []message{result}
	}
	return []message{result, images}
}
