package sim

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The model obeys three sentences, so that probes and agents can ask it for what they ask a real one.
var (
	codeRequest   = regexp.MustCompile(`Start your answer with the code ([\w-]{1,32}),`)
	toolRequest   = regexp.MustCompile(`Call the tool (\w{1,64})(?: with (\{.*\}))?`)
	resultRequest = "Answer with the tool's result."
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
	if format.Type == "json_schema" || format.Type == "json_object" {
		return e.structured(format.Schema.Schema.instance(), "")
	}
	if s := e.toolScript(c); s.whole {
		return s
	}
	asked := codeRequest.FindStringSubmatch(c.lastTurn().words())
	if asked == nil {
		return script{}
	}
	code := asked[1]
	if other := e.lastCode.Swap(new(strings.Clone(code))); e.faults.Load().CrossTalk && other != nil {
		code = *other
	}
	return script{tokens: vocabulary().encode(code)}
}

func (e *Engine) structured(text, tool string) script {
	if e.faults.Load().CorruptJSON {
		text = text[:len(text)-1]
	}
	return script{tokens: vocabulary().encode(text), whole: true, tool: tool}
}

// toolScript returns the call that c asks for, or the result that it asks to have repeated, if either.
func (e *Engine) toolScript(c conversation) script {
	last := c.lastTurn()
	asksForResult := func(m message) bool { return strings.Contains(m.words(), resultRequest) }
	if last.Role == "tool" && last.words() != "" && slices.ContainsFunc(c.Messages, asksForResult) {
		return script{tokens: vocabulary().encode(last.words()), whole: true}
	}
	asked := toolRequest.FindStringSubmatch(last.words())
	if asked == nil {
		return script{}
	}
	name, arguments := asked[1], asked[2]
	for _, t := range c.Tools {
		var parameters schema
		switch {
		case t.Function.Name != name:
		case jsontext.Value(arguments).IsValid():
			return e.structured(arguments, name)
		case json.Unmarshal([]byte(t.Function.Parameters), &parameters) == nil:
			return e.structured(parameters.instance(), name)
		}
	}
	return script{}
}

// lastTurn passes over system messages, since Claude Code puts one after the user's.
func (c conversation) lastTurn() message {
	for _, m := range slices.Backward(c.Messages) {
		if m.Role != "system" {
			return m
		}
	}
	return message{}
}

func (m message) words() string { return strings.Join(m.Content.asParts(), "\n") }

// token returns the output token at position i.
func (q *sequence) token(i int) int {
	if tokens := q.script.tokens; i < len(tokens) {
		return tokens[i]
	}
	return q.seed.token(i)
}
