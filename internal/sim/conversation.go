package sim

import (
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"
)

// conversation is the input of the chat template, whichever API it came by.
type conversation struct {
	Messages            []message `json:"messages"`
	Tools               []tool    `json:"tools"`
	AddGenerationPrompt *bool     `json:"add_generation_prompt"` // true if absent
}

type message struct {
	Role      string  `json:"role"`
	Content   content `json:"content"`
	ToolCalls []tool  `json:"tool_calls"`
}

// tool is a tool or a call of one. Chat nests its fields under "function"; the other APIs do not.
type tool struct {
	function

	Function function `json:"function"`
}

type function struct {
	Name        string  `json:"name"`
	Description string  `json:"description"`
	Parameters  rawJSON `json:"parameters"`
	Arguments   string  `json:"arguments"` // of a call: JSON in a string
}

// content is a string or a list of parts. Parts are joined by newlines, and each that has no
// text stands as one image token.
type content struct {
	text   string
	parts  []string // of text, if it came in parts
	images []digest
}

func (c *content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, &c.text)
	}
	var parts []jsontext.Value
	if err := json.UnmarshalDecode(dec, &parts); err != nil {
		return err
	}
	texts := make([]string, len(parts))
	for i, raw := range parts {
		var part struct {
			Text *string `json:"text"`
		}
		if err := json.Unmarshal(raw, &part); err != nil {
			return err
		}
		if part.Text != nil {
			texts[i] = *part.Text
		} else {
			texts[i] = imagePlaceholder
			c.images = append(c.images, sha256.Sum256(raw))
		}
	}
	c.text, c.parts = strings.Join(texts, "\n"), texts
	return nil
}

// withSystem returns c behind a system message, if system is not empty.
func (c conversation) withSystem(system content) conversation {
	if system.text != "" {
		c.Messages = append([]message{{Role: "system", Content: system}}, c.Messages...)
	}
	return c
}

// chatPrompt applies the chat template, and any fault that alters it.
func (e *Engine) chatPrompt(c conversation) (prompt, error) {
	if len(c.Messages) == 0 {
		return prompt{}, badRequest("messages", "At least one message is required.")
	}
	var images []digest
	c.Messages = slices.Clone(c.Messages)
	for i, m := range c.Messages {
		if e.dialect.joinsPartsWithSpaces && m.Content.parts != nil {
			c.Messages[i].Content.text = strings.Join(m.Content.parts, " ")
		}
		if m.Role == "" {
			return prompt{}, badRequest("messages", "Every message needs a role.")
		}
		images = append(images, m.Content.images...)
	}
	afterRole := roleEnd
	if e.faults.Load().OtherTemplate {
		afterRole = otherRoleEnd
	}
	p := textPrompt(c.render(afterRole))
	if most := e.faults.Load().TruncateTo; most > 0 {
		p.tokens = p.tokens[:min(len(p.tokens), most)]
	}
	p.images = make(map[int]digest, len(images))
	placeholder := vocabulary().ids[imagePlaceholder]
	for i, id := range p.tokens {
		if id == placeholder && len(images) > 0 {
			p.images[i] = images[0]
			images = images[1:]
		}
	}
	return p, nil
}
