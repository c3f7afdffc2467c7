package prompt

import (
	"errors"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

func TestOnlySchemasThatSGLangWouldRearrangeAreUnsupported(t *testing.T) {
	m := withTemplate(t, `{{ tools | length }}`)
	for schema, rearranged := range map[string]bool{
		`{"properties": {"a": {"$ref": "#/$defs/b", "$defs": {"b": {}}}}}`:     true,
		`{"anyOf": [{"$ref": "#/definitions/b", "definitions": {"b": {}}}]}`:   true,
		`{"properties": {"a": {"$ref": "#/$defs/b"}}, "$defs": {"b": {}}}`:     false,
		`{"properties": {"a": {"default": {"$ref": "#/$defs/b"}}, "b": true}}`: false,
		`[{"$ref": "#/$defs/b"}]`: false,
	} {
		body := `{"tools": [{"function": {"name": "f", "parameters": ` + schema + `}}], ` + hello[1:]
		if _, err := chatText(t, m, inference.SGLang, body); errors.Is(err, ErrUnsupported) != rearranged {
			t.Errorf("%s: got %v", schema, err)
		}
		if got, err := chatText(t, m, inference.VLLM, body); got != "1" {
			t.Errorf("%s on vLLM: got %q, %v", schema, got, err)
		}
	}
}
