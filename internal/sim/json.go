package sim

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"maps"
	"slices"
)

// object is a JSON object of a reply. Replies are spelled out as literals, to read like the wire.
type object map[string]any

// with adds more to o, and returns o.
func (o object) with(more object) object {
	maps.Copy(o, more)
	return o
}

// withNulls adds members that are always null, and returns o.
func (o object) withNulls(names ...string) object {
	for _, name := range names {
		o[name] = nil
	}
	return o
}

func orNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

func encode(value any) ([]byte, error) {
	return json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// oneOrMany is a T or a list of them.
type oneOrMany[T any] []T

func (l *oneOrMany[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if kind := dec.PeekKind(); kind == '[' || kind == 'n' {
		return json.UnmarshalDecode(dec, (*[]T)(l))
	}
	*l = make([]T, 1)
	return json.UnmarshalDecode(dec, &(*l)[0])
}

// promptList is a string, a list of strings, a list of token ids or a list of such lists.
type promptList []prompt

func (l *promptList) UnmarshalJSON(data []byte) error {
	var texts oneOrMany[string]
	if json.Unmarshal(data, &texts) == nil {
		*l = make(promptList, len(texts))
		for i, text := range texts {
			(*l)[i] = textPrompt(text)
		}
		return nil
	}
	lists := make([][]int, 1)
	if json.Unmarshal(data, &lists[0]) != nil {
		if err := json.Unmarshal(data, &lists); err != nil {
			return err
		}
	}
	*l = make(promptList, len(lists))
	for i, tokens := range lists {
		if slices.ContainsFunc(tokens, func(id int) bool { return id < 0 }) {
			return errors.New("a token id is negative")
		}
		(*l)[i] = prompt{tokens: tokens}
	}
	return nil
}
