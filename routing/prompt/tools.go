package prompt

import (
	"slices"

	"github.com/ardanlabs/jinja"

	"github.com/warmgate/warmgate/inference"
)

// tools prepares a request's tools. Engines read them into a schema and write them out again,
// so a template sees that schema's members, in its order, or on SGLang 1.0 in the client's.
func (s style) tools(text raw) (*prepared, error) {
	in, err := decode(text)
	if err != nil {
		return nil, err
	}
	var list []jinja.Value
	for _, tool := range items(in) {
		if !get(tool, "function").IsDict() {
			return nil, unsupported("a tool is not a function")
		}
		list = append(list, s.tool(tool))
	}
	return &prepared{value: jinja.NewList(list)}, nil
}

func (s style) tool(in jinja.Value) jinja.Value {
	from, function := get(in, "function"), jinja.NewDict()
	always := []string{"name", "description", "parameters"}
	if s.kind == inference.SGLang {
		always = []string{"description", "name", "parameters"}
	}
	if s.kind == inference.SGLang && !s.schemaTools {
		for _, key := range from.AsDict().Keys {
			if slices.Contains(always, key) {
				function.AsDict().Set(key, get(from, key))
			} else if key == "strict" || key == "defer_loading" {
				copyGiven(function, from, key)
			}
		}
	}
	for _, key := range always {
		function.AsDict().Set(key, get(from, key))
	}
	if s.schemaTools {
		function.AsDict().Set("strict", jinja.NewBool(false))
	}
	copyGiven(function, from, "strict")
	if s.bareTools {
		return function
	}
	out := pair("type", jinja.NewString("function"), "function", function)
	if s.kind != inference.TRTLLM {
		copyGiven(function, in, "defer_loading")
		copyGiven(function, from, "defer_loading")
		copyGiven(out, in, "defer_loading")
	}
	return out
}
