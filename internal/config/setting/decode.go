package setting

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/internal/human"
)

// Decoder stores a YAML node in the field that it was made for.
type Decoder interface {
	Decode(Node) error
}

// DecoderFunc makes a Decoder of a function.
type DecoderFunc func(Node) error

// Decode calls f.
func (f DecoderFunc) Decode(n Node) error { return f(n) }

// Decode stores a single value, without the space around it.
func (v Value) Decode(n Node) error {
	text, err := n.Scalar()
	if err != nil {
		return err
	}
	if text = strings.TrimSpace(text); text == "" {
		return n.Errorf("a value is missing")
	}
	return n.Wrap(v.Store(text))
}

// Keys lists the keys that a map may have.
type Keys map[string]Decoder

// Decode decodes each entry of a map. For an unknown key, the error suggests the nearest.
func (k Keys) Decode(n Node) error {
	entries, err := n.Entries()
	if err != nil {
		return err
	}
	for _, e := range entries {
		decoder, known := k[e.Key.Text]
		if !known {
			return e.Key.Wrap(human.Unknown("key", e.Key.Text, slices.Sorted(maps.Keys(k))))
		}
		if err := decoder.Decode(e.Value); err != nil {
			return err
		}
	}
	return nil
}

// Into stores what read returns.
func Into[T any](field *T, read func(Node) (T, error)) Decoder {
	return DecoderFunc(func(n Node) (err error) {
		*field, err = read(n)
		return err
	})
}

// Parsed returns a function that reads a single value with parse.
func Parsed[T any](parse func(string) (T, error)) func(Node) (T, error) {
	return func(n Node) (value T, err error) {
		err = Scalar(&value, parse).Decode(n)
		return value, err
	}
}

// Unique stores a list of at least one item. No two items may have the same name, in any case.
func Unique[T any](field *[]T, read func(Node) (T, error), name func(T) string) Decoder {
	return DecoderFunc(func(n Node) error {
		*field = nil
		lines := map[string]int{}
		for _, item := range n.Items() {
			value, err := read(item)
			if err != nil {
				return err
			}
			folded := strings.ToLower(name(value))
			if first, repeated := lines[folded]; repeated {
				return item.Errorf("%s is already listed on line %d", human.Quote(name(value)), first)
			}
			lines[folded] = item.Line
			*field = append(*field, value)
		}
		if len(*field) == 0 {
			return n.Errorf("the list is empty")
		}
		return nil
	})
}

// UniqueScalars is Unique for single values, each of which is its own name.
func UniqueScalars[T any](field *[]T, parse func(string) (T, error)) Decoder {
	return Unique(field, Parsed(parse), func(value T) string { return fmt.Sprint(value) })
}
