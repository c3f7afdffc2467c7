package prompt

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"
)

// pythonFilters replace those of the library that differ from Python's on what clients send.
var pythonFilters = map[string]function{"trim": trim, "dictsort": dictSort, "string": toString}

// argument returns the argument at a position or of a name, or none.
func argument(args []jinja.Value, named keywords, position int, name string) jinja.Value {
	if position < len(args) {
		return args[position]
	}
	if value, ok := named[name]; ok {
		return value
	}
	return jinja.None()
}

func trim(args []jinja.Value, named keywords) (jinja.Value, error) {
	if chars := argument(args, named, 1, "chars"); !chars.IsNone() {
		return jinja.NewString(strings.Trim(str(args[0]), str(chars))), nil
	}
	return jinja.NewString(strings.TrimFunc(str(args[0]), isPythonSpace)), nil
}

// dictSort ignores case unless it is told otherwise.
func dictSort(args []jinja.Value, named keywords) (jinja.Value, error) {
	if by := argument(args, named, 2, "by"); !args[0].IsDict() || str(by) == "value" {
		return emptyString, ErrTemplate
	}
	fold := strings.ToLower
	if argument(args, named, 1, "case_sensitive").IsTruthy() {
		fold = func(key string) string { return key }
	}
	direction := 1
	if argument(args, named, 3, "reverse").IsTruthy() {
		direction = -1
	}
	dict := args[0].AsDict()
	keys := dict.OrderedKeys()
	slices.SortStableFunc(keys, func(a, b string) int { return direction * strings.Compare(fold(a), fold(b)) })
	pairs := make([]jinja.Value, len(keys))
	for i, key := range keys {
		pairs[i] = jinja.NewList([]jinja.Value{jinja.NewString(key), dict.Data[key]})
	}
	return jinja.NewList(pairs), nil
}

func toString(args []jinja.Value, _ keywords) (jinja.Value, error) {
	return jinja.NewString(str(args[0])), nil
}

// escapeUnprintable finishes the library's text of a list or a dict, in whose strings Python escapes such characters
// as a no-break space.
func escapeUnprintable(text string) string {
	var b strings.Builder
	for {
		i := strings.IndexFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
		if i < 0 {
			return b.String() + text
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		format := `\U%08x`
		switch {
		case r <= 0xff:
			format = `\x%02x`
		case r <= 0xffff:
			format = `\u%04x`
		}
		b.WriteString(text[:i])
		fmt.Fprintf(&b, format, r)
		text = text[i+size:]
	}
}
