package prompt

import (
	"bytes"
	"context"
	"errors"
	"maps"

	"github.com/ardanlabs/jinja"

	"github.com/warmgate/warmgate/inference"
)

const (
	maxChatBytes = 4 * maxText // of a request's messages, or of its tools, once they are decoded
	manyMessages = 400         // some templates take a step for each pair of messages
)

// render appends a chat's prompt to out, as far as its first media part.
func (l *local) render(ctx context.Context, r *request, out []byte) (text []byte, whole bool, err error) {
	if l.kind == inference.SGLang {
		r.tools = chosenTools(r.tools, r.toolChoice)
	}
	t := l.model.chat
	if r.tools.given() && l.model.toolUse != nil {
		t = l.model.toolUse
	}
	if t == nil {
		return nil, false, unsupported("the model has no chat template")
	}
	parts := t.loopsOverContent || l.kind == inference.SGLang && t.mentionsMedia
	s := style{variant: l.variant, parts: parts != l.otherFormat}
	c, err := l.model.conversation(s, r.messages)
	if err != nil {
		return nil, false, err
	}
	if c.developer && !t.knowsDeveloper && l.kind == inference.VLLM {
		c.mergeSystem()
	}
	variables, err := l.variables(s, r)
	if err != nil {
		return nil, false, err
	}
	finish := func(text []byte) ([]byte, error) { return text, nil }
	switch {
	case c.media:
	case l.kind == inference.SGLang:
		finish = c.detachAnswer(r.continueLast.or(false))
	case !r.continueLast.or(false):
	case r.addGenerationPrompt.or(true):
		return nil, false, unsupported("it both continues a message and starts a new one")
	default:
		finish = c.leaveOpen()
	}
	variables["messages"] = jinja.NewList(c.messages)

	text, err = t.render(ctx, variables, out)
	if errors.Is(err, ErrRunaway) && (r.size > maxText/8 || len(c.messages) > manyMessages) {
		err = unsupported("it is too long for the chat template's limits") // Even a sound template would meet them.
	}
	if err != nil {
		return nil, false, err
	}
	if c.media {
		before, _, found := bytes.Cut(text, []byte(mediaMark))
		if !found {
			return nil, false, unsupported("the chat template does not show where its media goes")
		}
		return before, false, nil
	}
	text, err = finish(text)
	return text, true, err
}

// variables returns all that a template is given, but for the messages.
func (l *local) variables(s style, r *request) (map[string]jinja.Value, error) {
	variables := make(map[string]jinja.Value, 32)
	maps.Copy(variables, l.model.specials)
	variables["tools"], variables["documents"] = jinja.None(), jinja.None()
	if l.noThinking {
		variables["enable_thinking"] = jinja.NewBool(false)
	}
	if r.tools.given() {
		if !r.tools.isArray() {
			return nil, unsupported("tools is not a list")
		}
		tools, err := l.model.prepare(s, r.tools, style.tools)
		if err != nil {
			return nil, err
		}
		variables["tools"] = tools.value
	}
	if text := r.templateArguments(l.kind); text != nil {
		arguments, err := decode(text)
		if err != nil {
			return nil, err
		}
		for name, value := range arguments.AsDict().Data {
			switch {
			case name == "chat_template" || name == "continue_final_message" || name == "truncation" || name == "messages":
				return nil, unsupported("chat_template_kwargs sets " + name)
			case l.kind == inference.VLLM && (value.IsNone() || value.IsString() && value.AsString() == "auto"):
				// vLLM takes these to mean "not set".
			default:
				variables[name] = value
			}
		}
	}
	variables["add_generation_prompt"] = jinja.NewBool(r.addGenerationPrompt.or(true))
	return variables, nil
}

// chosenTools returns the tools that SGLang shows the model: none that tool_choice rules out.
func chosenTools(tools, choice raw) raw {
	if choice.is("none") {
		return nil
	}
	name := choice.field("function").field("name")
	for tool := range tools.elements() {
		if name == nil {
			return tools
		}
		if bytes.Equal(tool.field("function").field("name"), name) {
			return raw("[" + string(tool) + "]")
		}
	}
	return nil
}

// prepare returns what f makes of text, from memory if it can.
func (m *Model) prepare(s style, text raw, f func(style, raw) (*prepared, error)) (*prepared, error) {
	key := m.decoded.key(s, text)
	if p := m.decoded.get(key); p != nil {
		return p, nil
	}
	p, err := f(s, text)
	if err != nil {
		return nil, err
	}
	if p.size = weigh(p.value); p.size > maxChatBytes {
		return nil, errTooLong
	}
	m.decoded.put(key, p)
	return p, nil
}
