package prompt

import (
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
)

// content is what a message holds, up to its first media part.
type content struct {
	parts    []contentPart
	thoughts []string // the parts that SGLang takes for the message's reasoning
	isList   bool
	media    bool
}

// contentPart is a text, or a reference to a tool that was deferred.
type contentPart struct {
	text    string
	isTool  bool        // text is the tool's name
	unknown jinja.Value // the members that vLLM passes on unread, such as cache_control
}

func (s chatFormat) readContent(role string, in raw) (c content, err error) {
	c.isList = in.isArray()
	parts := in.elements()
	if in.isString() {
		parts = slices.Values([][]byte{in})
	} else if in.isSet() && !c.isList {
		return c, unsupported("a message's content is malformed")
	}
	size := 0
	for element := range parts {
		part := raw(element)
		name, _ := openai.Text(part.field("type"))
		kind := string(name)
		isThought := s.kind == inference.SGLang && (kind == "thinking" || kind == "reasoning")
		switch {
		case kind == "prompt_embeds":
			return c, unsupported("it has prompt_embeds")
		case kind == "tool_reference":
			part = part.field("name")
		case isThought && part.field("text").isSet():
			part = part.field("text")
		case isThought:
			part = part.field("thinking")
		case isMedia(part):
			c.media = true
			return c, nil
		case part.isObject():
			part = part.field(textKeys[kind])
		}
		if !part.isSet() {
			continue
		}
		decoded, ok := openai.Text(part)
		if !ok {
			return c, errNotJSON
		}
		size += len(decoded)
		if size > maxText || len(c.parts)+len(c.thoughts) == maxValues {
			return c, errTooLong
		}
		text := string(decoded)
		if s.kind == inference.VLLM && role == "system" && strings.HasPrefix(text, billingHeader) {
			if _, text, _ = strings.Cut(text, "\n"); text == "" {
				continue
			}
		}
		if isThought {
			c.thoughts = append(c.thoughts, text)
			continue
		}
		unknown, err := s.unknownMembers(element)
		if err != nil {
			return c, err
		}
		size += sizeOf(unknown) - valueBytes
		c.parts = append(c.parts, contentPart{text, kind == "tool_reference", unknown})
	}
	return c, nil
}

func (s chatFormat) unknownMembers(part raw) (jinja.Value, error) {
	if s.kind != inference.VLLM || !s.parts {
		return jinja.None(), nil
	}
	members := object(nil).withMembers(part, "type", "text", "refusal", "thinking", "closed", "name", "uuid")
	if members == nil {
		return jinja.None(), nil
	}
	return decode(members.close())
}

// formatContent puts a message's content in the format that the template is given.
func (s chatFormat) formatContent(role string, c content) jinja.Value {
	onlyText := !c.media && !slices.ContainsFunc(c.parts, func(p contentPart) bool { return p.isTool })
	switch {
	case s.parts && (role != "tool" || !onlyText) && (s.kind != inference.SGLang || c.isList):
		return c.asList()
	case c.media: // Engines put placeholders before the text.
		return jinja.NewString(mediaMark)
	case s.kind == inference.SGLang:
		return c.join(" ", func(p contentPart) bool { return !p.isTool })
	default:
		return c.join("\n", func(p contentPart) bool { return s.parts || p.text != "" })
	}
}

func (c content) asList() jinja.Value {
	newPart := func(kind, key, text string) jinja.Value {
		return pair("type", jinja.NewString(kind), key, jinja.NewString(text))
	}
	list := make([]jinja.Value, 0, len(c.parts))
	for _, p := range c.parts {
		if p.isTool {
			list = append(list, newPart("tool_reference", "name", p.text))
			continue
		}
		part := newPart("text", "text", p.text)
		if p.unknown.IsDict() {
			for _, key := range p.unknown.AsDict().Keys {
				part.AsDict().Set(key, get(p.unknown, key))
			}
		}
		list = append(list, part)
	}
	if c.media {
		list = append(list, newPart("text", "text", mediaMark))
	}
	return jinja.NewList(list)
}

func (c content) join(separator string, keep func(contentPart) bool) jinja.Value {
	var texts []string
	for _, p := range c.parts {
		if keep(p) {
			texts = append(texts, p.text)
		}
	}
	return jinja.NewString(strings.Join(texts, separator))
}
