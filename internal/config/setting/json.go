package setting

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/warmgate/warmgate/internal/human"
)

// JSONObject reads a map of any values. T is any, or jsontext.Value to keep the order of keys and the digits of numbers.
func JSONObject[T any](n Node) (object map[string]T, err error) {
	if entries, err := n.Entries(); len(entries) == 0 {
		return nil, err
	}
	encoded, err := n.appendJSON(nil)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(encoded, &object)
	return object, n.Wrap(err)
}

func (n Node) appendJSON(out []byte) (_ []byte, err error) {
	switch {
	case n.IsList():
		out = append(out, '[')
		for i, item := range n.Items() {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = item.appendJSON(out); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	case n.IsMap():
		entries, err := n.Entries()
		if err != nil {
			return nil, err
		}
		out = append(out, '{')
		for i, e := range entries {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = jsontext.AppendQuote(out, e.Key.Text); err != nil {
				return nil, e.Key.Wrap(err)
			}
			if out, err = e.Value.appendJSON(append(out, ':')); err != nil {
				return nil, err
			}
		}
		return append(out, '}'), nil
	case n.IsNull():
		return append(out, "null"...), nil
	case n.kind == ast.BoolType:
		return append(out, strings.ToLower(n.Text)...), nil
	case n.quoted:
	case jsontext.Value(n.Text).Kind() == '0' && jsontext.Value(n.Text).IsValid():
		return append(out, n.Text...), nil
	case n.kind != ast.StringType || isSwitch(n.Text):
		// YAML's versions disagree on 010 and on no, and an engine takes the string "no" for true.
		return nil, n.Errorf("%s is ambiguous; write a plain number, true or false, or put it in quotes", human.Quote(n.Text))
	}
	out, err = jsontext.AppendQuote(out, n.Text)
	return out, n.Wrap(err)
}

func isSwitch(text string) bool {
	_, err := human.ParseSwitch(text)
	return err == nil
}
