package prompt

import (
	"slices"

	"github.com/ardanlabs/jinja"

	"github.com/warmgate/warmgate/inference"
)

// tools prepares a request's tools. Engines parse tools into a schema and serialize them again, so a template sees
// only that schema's members. They are in the schema's order, except on SGLang 1.0, which keeps the client's.
func (s chatFormat) tools(text raw) (*prepared, error) {
	in, err := decode(text)
	if err != nil {
		return nil, err
	}
	list, err := s.toolList(in)
	return &prepared{value: list}, err
}

func (s chatFormat) toolList(in jinja.Value) (jinja.Value, error) {
	var list []jinja.Value
	for _, tool := range items(in) {
		function := get(tool, "function")
		if !function.IsDict() {
			return in, unsupported("a tool is not a function")
		}
		if s.kind == inference.SGLang && !s.schemaTools {
			if err := normalizeSchema(get(function, "parameters")); err != nil {
				return in, err
			}
		}
		list = append(list, s.tool(tool))
	}
	return jinja.NewList(list), nil
}

func (s chatFormat) tool(in jinja.Value) jinja.Value {
	from := get(in, "function")
	function := jinja.NewDict()
	always := []string{"name", "description", "parameters"}
	if s.kind == inference.SGLang {
		always = []string{"description", "name", "parameters"}
	}
	if s.kind == inference.SGLang && !s.schemaTools {
		for _, key := range from.AsDict().Keys {
			if slices.Contains(always, key) {
				function.AsDict().Set(key, get(from, key))
			} else if key == "strict" || key == "defer_loading" {
				copyIfSet(function, from, key)
			}
		}
	}
	for _, key := range always {
		function.AsDict().Set(key, get(from, key))
	}
	if s.schemaTools {
		function.AsDict().Set("strict", jinja.NewBool(false))
	}
	copyIfSet(function, from, "strict")
	if s.bareTools {
		return function
	}
	out := pair("type", jinja.NewString("function"), "function", function)
	if s.kind != inference.TRTLLM {
		copyIfSet(function, in, "defer_loading")
		copyIfSet(function, from, "defer_loading")
		copyIfSet(out, in, "defer_loading")
	}
	return out
}
