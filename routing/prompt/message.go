package prompt

import (
	"errors"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
)

// mediaMark is the placeholder for a media part, whose tokens only the engine knows. The rendered prompt is cut there.
const mediaMark = "\uFDD0media\uFDD0"

// prepared is a message, or a list of tools, in the form that a template is given. Requests share it, so
// nothing may change it.
type prepared struct {
	value jinja.Value
	role  string
	media bool // mediaMark has replaced the first media part
	size  int
}

// Size returns about how many bytes p takes.
func (p *prepared) Size() int { return p.size }

// chatFormat is how an engine reshapes messages and tools before a template sees them.
type chatFormat struct {
	variant
	parts bool // content is a list of parts (the "openai" format) rather than a string
}

// message prepares one element of a chat's messages.
func (s chatFormat) message(text raw) (*prepared, error) {
	// The content is not decoded with the rest, because it may hold megabytes of media that are of no use here.
	in, err := decode(object(nil).withMembers(text, "content").close())
	role := getString(in, "role")
	if err != nil || role == "" {
		return nil, unsupported("a message is malformed")
	}
	content := text.field("content")
	parts, media, err := s.readContent(role, content)
	if err != nil {
		return nil, err
	}
	out := pair("role", get(in, "role"), "content", s.formatContent(role, content, parts, media))
	switch role {
	case "assistant":
		if err := s.setToolCalls(out, get(in, "tool_calls")); err != nil {
			return nil, err
		}
		s.setReasoning(out, in)
	case "tool":
		copyIfSet(out, in, "tool_call_id")
	}
	copyIfSet(out, in, "name")
	if s.kind == inference.VLLM {
		copyIfSet(out, in, "task")
		if role == "developer" {
			out.AsDict().Set("tools", get(in, "tools"))
		}
	}
	return &prepared{value: out, role: role, media: media}, nil
}

// readContent returns the texts in a message, up to its first media part.
func (s chatFormat) readContent(role string, content raw) (texts []string, media bool, err error) {
	parts := content.elements()
	if content.isString() {
		parts = slices.Values([][]byte{content})
	} else if content.isSet() && !content.isArray() {
		return nil, false, unsupported("a message's content is malformed")
	}
	size := 0
	for element := range parts {
		part := raw(element)
		if isMedia(part) {
			if kind, _ := openai.Text(part.field("type")); string(kind) == "prompt_embeds" {
				return nil, false, unsupported("it has prompt_embeds")
			}
			return texts, true, nil
		}
		if part.isObject() {
			kind, _ := openai.Text(part.field("type"))
			if part = part.field(textKeys[string(kind)]); !part.isSet() {
				continue
			}
		}
		decoded, ok := openai.Text(part)
		if !ok {
			return nil, false, errNotJSON
		}
		size += len(decoded)
		if size > maxText || len(texts) == maxValues {
			return nil, false, errTooLong
		}
		text := string(decoded)
		if s.kind == inference.VLLM && role == "system" && strings.HasPrefix(text, billingHeader) {
			if _, text, _ = strings.Cut(text, "\n"); text == "" {
				continue
			}
		}
		texts = append(texts, text)
	}
	return texts, false, nil
}

// formatContent puts a message's texts in the format that the template is given.
func (s chatFormat) formatContent(role string, content raw, texts []string, media bool) jinja.Value {
	asParts := s.parts && (role != "tool" || media)
	separator := "\n"
	if s.kind == inference.SGLang {
		asParts = asParts && content.isArray()
		separator = " "
	}
	switch {
	case !asParts && media: // Engines put placeholders before the text.
		return jinja.NewString(mediaMark)
	case !asParts:
		if !s.parts && s.kind != inference.SGLang {
			texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" })
		}
		return jinja.NewString(strings.Join(texts, separator))
	case media:
		texts = append(texts, mediaMark)
	}
	parts := make([]jinja.Value, 0, len(texts))
	for _, text := range texts {
		parts = append(parts, pair("type", jinja.NewString("text"), "text", jinja.NewString(text)))
	}
	return jinja.NewList(parts)
}

func (s chatFormat) setReasoning(out, in jinja.Value) {
	if s.kind == inference.SGLang {
		copyIfSet(out, in, "reasoning_content")
		return
	}
	reasoning := get(in, "reasoning")
	if reasoning.IsNone() {
		reasoning = get(in, "reasoning_content")
	}
	if !reasoning.IsNone() {
		out.AsDict().Set("reasoning", reasoning)
		out.AsDict().Set("reasoning_content", reasoning)
	}
}

// setToolCalls gives each call its arguments as an object, which is how templates expect them.
func (s chatFormat) setToolCalls(out, calls jinja.Value) error {
	var list []jinja.Value
	for _, in := range items(calls) {
		function := get(in, "function")
		if !function.IsDict() {
			return unsupported("a tool call is not of a function")
		}
		arguments := get(function, "arguments")
		if arguments.IsString() {
			var err error
			if arguments, err = decode(raw(arguments.AsString())); errors.Is(err, errTooComplex) {
				return err
			} else if err != nil {
				arguments = jinja.None()
			}
		}
		if !arguments.IsDict() {
			arguments = jinja.NewDict()
		}
		// Members come in the order of the engine's schema, not the client's.
		call := jinja.NewDict()
		copyIfSet(call, in, "id")
		if s.kind == inference.SGLang {
			call.AsDict().Set("index", get(in, "index"))
			call.AsDict().Set("type", jinja.NewString("function"))
			call.AsDict().Set("function", pair("name", get(function, "name"), "arguments", arguments))
		} else {
			call.AsDict().Set("function", pair("arguments", arguments, "name", get(function, "name")))
			copyIfSet(call, in, "type")
		}
		list = append(list, call)
	}
	if len(list) > 0 {
		out.AsDict().Set("tool_calls", jinja.NewList(list))
	}
	return nil
}
