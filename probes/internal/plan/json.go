package plan

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/warmgate/warmgate/internal/human"
)

// jsonObject reads a map of any values. T is any, or jsontext.Value to keep order and digits.
func jsonObject[T any](n node) (object map[string]T, err error) {
	if entries, err := n.pairs(); len(entries) == 0 {
		return nil, err
	}
	encoded, err := appendJSON(nil, n)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(encoded, &object)
	return object, n.blame(err)
}

func appendJSON(out []byte, n node) (_ []byte, err error) {
	switch {
	case n.isList():
		out = append(out, '[')
		for i, item := range n.elements() {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = appendJSON(out, item); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	case n.isMap():
		out = append(out, '{')
		for i, e := range n.entries {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = jsontext.AppendQuote(out, e.key.text); err != nil {
				return nil, e.key.blame(err)
			}
			if out, err = appendJSON(append(out, ':'), e.value); err != nil {
				return nil, err
			}
		}
		return append(out, '}'), nil
	case n.isNull():
		return append(out, "null"...), nil
	case n.shape == ast.BoolType:
		return append(out, strings.ToLower(n.text)...), nil
	case n.quoted:
	case jsontext.Value(n.text).Kind() == '0' && jsontext.Value(n.text).IsValid():
		return append(out, n.text...), nil
	case n.shape != ast.StringType || isSwitch(n.text):
		// YAML's versions disagree on 010 and on no, and an engine takes the string "no" for true.
		return nil, n.errorf("%s is ambiguous; write a plain number, true or false, or put it in quotes", human.Quote(n.text))
	}
	out, err = jsontext.AppendQuote(out, n.text)
	return out, n.blame(err)
}

func isSwitch(text string) bool {
	_, err := human.ParseSwitch(text)
	return err == nil
}
