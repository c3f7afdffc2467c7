package sim

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The model obeys two sentences, so that probes can ask it for what they ask a real one.
var (
	codeRequest = regexp.MustCompile(`Start your answer with the code ([\w-]{1,32}),`)
	toolRequest = regexp.MustCompile(`Call the tool (\w{1,64})`)
)

// script is what an answer starts with, in place of the seed's words.
type script struct {
	tokens []int
	whole  bool   // nothing follows
	tool   string // the tokens are the arguments of a call of it
}

type responseFormat struct {
	Type   string `json:"type"`
	Schema struct {
		Schema schema `json:"schema"`
	} `json:"json_schema"`
}

type schema struct {
	Type       any               `json:"type"`
	Enum       []jsontext.Value  `json:"enum"`
	Properties map[string]schema `json:"properties"`
}

// instance returns the smallest JSON value that fits the schema.
func (s schema) instance() string {
	switch {
	case len(s.Enum) > 0:
		return string(s.Enum[0])
	case s.Type == "object" || s.Type == nil:
		var members []string
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			quoted, _ := json.Marshal(name) // It was decoded from JSON.
			members = append(members, string(quoted)+":"+s.Properties[name].instance())
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	kind, _ := s.Type.(string)
	if value, known := map[string]string{"string": `"word"`, "integer": "1", "number": "1", "boolean": "true", "array": "[]"}[kind]; known {
		return value
	}
	return "null"
}

func (e *Engine) scriptFor(c conversation, format responseFormat) script {
	faults := e.faults.Load()
	last := c.Messages[len(c.Messages)-1].Content.text
	structured := func(s schema, tool string) script {
		text := s.instance()
		if faults.CorruptJSON {
			text = text[:len(text)-1]
		}
		return script{tokens: vocabulary().encode(text), whole: true, tool: tool}
	}
	if format.Type == "json_schema" || format.Type == "json_object" {
		return structured(format.Schema.Schema, "")
	}
	if asked := toolRequest.FindStringSubmatch(last); asked != nil {
		for _, t := range c.Tools {
			var parameters schema
			if t.Function.Name == asked[1] && json.Unmarshal([]byte(t.Function.Parameters), &parameters) == nil {
				return structured(parameters, asked[1])
			}
		}
	}
	asked := codeRequest.FindStringSubmatch(last)
	if asked == nil {
		return script{}
	}
	code := asked[1]
	if other := e.lastCode.Swap(new(strings.Clone(code))); faults.CrossTalk && other != nil {
		code = *other
	}
	return script{tokens: vocabulary().encode(code)}
}

// token returns the output token at position i.
func (q *sequence) token(i int) int {
	if tokens := q.script.tokens; i < len(tokens) {
		return tokens[i]
	}
	return q.seed.token(i)
}

// asToolCall rewrites a choice as a tool call, if q's script is the arguments of one and ran to its end.
func (q *sequence) asToolCall(choice object) object {
	if q.script.tool == "" || q.finishReason != "stop" {
		return choice
	}
	call := object{"id": "call_" + newID(), "type": "function", "function": object{"name": q.script.tool, "arguments": q.text()}}
	return choice.with(object{"finish_reason": "tool_calls", "message": object{"role": "assistant", "content": nil, "tool_calls": []object{call}}})
}
