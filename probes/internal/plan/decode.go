package plan

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/warmgate/warmgate/internal/human"
)

// A decoder stores a node in the field that it was made for.
type decoder func(node) error

// fields are the keys that a map may have. A new key or section is a new row in one of these.
type fields map[string]decoder

func (f fields) decode(n node) error {
	entries, err := n.pairs()
	if err != nil {
		return err
	}
	for _, e := range entries {
		decode, known := f[e.key.text]
		if !known {
			return e.key.blame(human.Unknown("key", e.key.text, slices.Sorted(maps.Keys(f))))
		}
		if err := decode(e.value); err != nil {
			return err
		}
	}
	return nil
}

// into stores what read makes of a node.
func into[T any](field *T, read func(node) (T, error)) decoder {
	return func(n node) (err error) {
		*field, err = read(n)
		return err
	}
}

// scalar stores what parse makes of a single value.
func scalar[T any](field *T, parse func(string) (T, error)) decoder {
	return into(field, parsed(parse))
}

// list stores at least one item. No two may have the same name, whatever its case.
func list[T any](field *[]T, read func(node) (T, error), name func(T) string) decoder {
	return func(n node) error {
		*field = nil
		lines := map[string]int{}
		for _, item := range n.elements() {
			value, err := read(item)
			if err != nil {
				return err
			}
			folded := strings.ToLower(name(value))
			if first, repeated := lines[folded]; repeated {
				return item.errorf("%s is already listed on line %d", human.Quote(name(value)), first)
			}
			lines[folded] = item.line
			*field = append(*field, value)
		}
		if len(*field) == 0 {
			return n.errorf("the list is empty")
		}
		return nil
	}
}

func itself(text string) string { return text }

// parsed reads a single value, without the space around it.
func parsed[T any](parse func(string) (T, error)) func(node) (T, error) {
	return func(n node) (value T, err error) {
		text, err := verbatim(n)
		if err != nil {
			return value, err
		}
		if text = strings.TrimSpace(text); text == "" {
			return value, n.errorf("a value is missing")
		}
		value, err = parse(text)
		return value, n.blame(err)
	}
}

func verbatim(n node) (string, error) {
	switch {
	case n.isNull():
		return "", n.errorf("a value is missing")
	case n.isMap():
		return "", n.errorf(`expected a single value, not a map; put text with braces or ": " in quotes, as in "{port}"`)
	case n.isList():
		return "", n.errorf("expected a single value, not a list")
	}
	return n.text, nil
}

func anyText(text string) (string, error) { return text, nil }

func atLeast(least int) func(string) (int, error) {
	return func(text string) (int, error) { return human.ParseCount(text, least) }
}

func oneOf(words ...string) func(string) (string, error) {
	return func(text string) (string, error) { return human.Choose("value", text, words) }
}

// operand is a value that goes on a command line, where it must not turn into a flag.
func operand(text string) (string, error) {
	switch {
	case strings.HasPrefix(text, "-"):
		return "", errors.New("it starts with a dash, so a program would take it for a flag")
	case strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return "", fmt.Errorf("%s holds a control character", human.Quote(text))
	}
	return text, nil
}

// safeName is as long as the hub lets a model's name be. Two of them still fit in a file's name.
var safeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,95}$`)

func fileName(text string) (string, error) {
	if !safeName.MatchString(text) {
		return "", fmt.Errorf("%s is not safe as a file name; use up to 96 letters, digits, dots, dashes and underscores, starting with a letter or digit", human.Quote(text))
	}
	return text, nil
}
