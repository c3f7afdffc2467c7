package sim

import (
	"cmp"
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

// leadingNames come first in an object, as in the engines' replies. The rest are sorted.
var leadingNames = []string{"id", "object", "created", "model"}

func (o object) MarshalJSONTo(enc *jsontext.Encoder) error {
	rank := func(name string) uint { return uint(slices.Index(leadingNames, name)) } // -1 wraps round to last
	names := slices.SortedFunc(maps.Keys(o), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
	})
	if err := enc.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for _, name := range names {
		if err := cmp.Or(enc.WriteToken(jsontext.String(name)), json.MarshalEncode(enc, o[name])); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndObject)
}

func orNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

func encode(value any) ([]byte, error) {
	return json.Marshal(value, jsontext.AllowInvalidUTF8(true))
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

// at returns the i-th of many, the only one, or the zero value if there is none.
func (l *oneOrMany[T]) at(i int) (value T) {
	if len(*l) > 0 {
		value = (*l)[min(i, len(*l)-1)]
	}
	return value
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
