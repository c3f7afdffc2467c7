package sim

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"
)

// inputItem is an item of a Responses request's input.
type inputItem struct {
	Type      string  `json:"type"`
	Role      string  `json:"role"`
	Phase     string  `json:"phase"`
	Content   content `json:"content"`
	Summary   content `json:"summary"`
	Encrypted string  `json:"encrypted_content"`
	Namespace string  `json:"namespace"`
	Name      string  `json:"name"`
	Arguments string  `json:"arguments"`
	Input     string  `json:"input"` // of a custom tool's call
	Output    content `json:"output"`
}

// responsesInput is a list of items, or a user's text.
type responsesInput []inputItem

func (in *responsesInput) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return json.UnmarshalDecode(dec, (*[]inputItem)(in))
	}
	*in = responsesInput{{Role: "user"}}
	return json.UnmarshalDecode(dec, &(*in)[0].Content)
}

type responsesTool struct {
	function

	Type   string          `json:"type"`
	Tools  []responsesTool `json:"tools"` // of a namespace
	Format struct {
		Type       string `json:"type"`
		Syntax     string `json:"syntax"`
		Definition string `json:"definition"`
	} `json:"format"`
}

const customToolSchema = `{"type":"object","properties":{"input":{"type":"string","description":"The freeform text payload for this tool."}},"required":["input"],"additionalProperties":false}`

// responsesChat returns the chat that the engine makes of a request, after the messages of earlier responses.
// It leaves out the instructions.
func (x *exchange) responsesChat(req responsesRequest, earlier []message) (c conversation, err error) {
	sglang := x.isSGLang()
	c.Arguments = req.Arguments
	if req.Reasoning != nil {
		c.Effort = req.Reasoning.Effort
		if sglang {
			c.Effort = cmp.Or(c.Effort, "medium")
		}
	}
	for _, t := range req.Tools {
		functions, err := t.functions(sglang)
		if err != nil {
			return c, err
		}
		c.Tools = append(c.Tools, functions...)
	}
	c.ToolChoice = req.ToolChoice

	var added []message
	phase := ""
	for _, item := range req.Input {
		m, err := item.message(sglang)
		switch n := len(added) - 1; {
		case err != nil:
			return c, err
		case sglang && item.Type == "reasoning" && m.Reasoning == "":
		case n < 0 || m.Role != "assistant" || added[n].Role != "assistant",
			sglang && !added[n].takesInSGLang(phase, item),
			!sglang && (m.Reasoning != "" && added[n].Reasoning != "" || m.Content.text != "" && added[n].Content.text != ""):
			added, phase = append(added, m), item.Phase
		default:
			added[n].absorb(m)
			phase = cmp.Or(item.Phase, phase)
		}
	}
	c.Messages = slices.Concat(earlier, added)
	return c, nil
}

// takesInSGLang reports whether SGLang adds an item to the assistant's message before it, which is in that phase.
func (m *message) takesInSGLang(phase string, item inputItem) bool {
	onlyReasoning := phase == "" && m.Content.text == "" && m.ToolCalls == nil
	return phase == item.Phase || onlyReasoning || phase == "commentary" && strings.HasSuffix(item.Type, "_call")
}

func (m *message) absorb(next message) {
	m.ToolCalls = append(m.ToolCalls, next.ToolCalls...)
	m.Reasoning = joinNonEmpty("\n", m.Reasoning, next.Reasoning)
	if m.Content.parts == nil && next.Content.parts == nil {
		m.Content.text = joinNonEmpty("\n\n", m.Content.text, next.Content.text)
		return
	}
	m.Content = content{parts: slices.Concat(m.Content.asParts(), next.Content.asParts()), images: slices.Concat(m.Content.images, next.Content.images)}
}

func joinNonEmpty(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(texts), func(s string) bool { return s == "" }), separator)
}

func (item inputItem) message(sglang bool) (message, error) {
	call := func(name, arguments string) (message, error) {
		return message{Role: "assistant", ToolCalls: []tool{{function{Name: name, Arguments: arguments}}}}, nil
	}
	switch item.Type {
	case "", "message":
		m := message{Role: item.Role, Content: item.Content}
		switch {
		case item.Role == "assistant" && !sglang && len(m.Content.parts) > 0:
			m.Content = content{text: m.Content.parts[0]}
		case item.Role == "developer" && sglang && len(m.Content.parts) > 0:
			m.Content.parts[0] = "Developer instructions:\n" + m.Content.parts[0]
		case item.Role == "developer" && sglang:
			m.Content.text = "Developer instructions:\n" + m.Content.text
		}
		return m, nil
	case "reasoning":
		if sglang {
			return message{Role: "assistant", Reasoning: cmp.Or(joinNonEmpty("\n", item.Summary.parts...), joinNonEmpty("\n", item.Content.parts...))}, nil
		}
		if item.Encrypted != "" {
			return message{}, badRequest("input", "Encrypted content is not supported.")
		}
		return message{Role: "assistant", Reasoning: slices.Concat(item.Content.parts, item.Summary.parts, []string{""})[0]}, nil
	case "function_call":
		if sglang {
			return call(item.Name, item.Arguments)
		}
		return call(joinNonEmpty("__", item.Namespace, item.Name), item.Arguments)
	case "custom_tool_call":
		arguments, err := encode(object{"input": item.Input})
		if err != nil {
			return message{}, err
		}
		return call(item.Name, string(arguments))
	case "function_call_output", "custom_tool_call_output":
		if sglang && item.Output.parts != nil && item.Output.images == nil {
			item.Output = content{text: strings.Join(item.Output.parts, "")}
		}
		return message{Role: "tool", Content: item.Output}, nil
	}
	return message{}, badRequest("input", "Unsupported input item type: %.40s", item.Type)
}

// functions returns what the model is shown of a tool.
func (t responsesTool) functions(sglang bool) (list []tool, err error) {
	switch {
	case t.Type == "function":
		return []tool{{t.function}}, nil
	case t.Type == "custom":
		if t.Format.Type == "grammar" {
			if !sglang {
				return nil, badRequest("tools", "Custom tools with a grammar format are not supported.")
			}
			grammar := "The payload must conform to this " + cmp.Or(t.Format.Syntax, "lark") + " grammar:\n" + t.Format.Definition
			t.Description = joinNonEmpty("\n\n", t.Description, grammar)
		}
		t.Parameters = customToolSchema
		return []tool{{t.function}}, nil
	case t.Type == "namespace" && !sglang:
		for _, member := range t.Tools {
			if member.Type == "function" {
				member.Name = t.Name + "__" + member.Name
				list = append(list, tool{member.function})
			}
		}
	}
	return list, nil
}
