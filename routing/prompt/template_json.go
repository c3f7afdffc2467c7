package prompt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/ardanlabs/jinja"
)

// toJSON is the tojson filter of transformers. Some templates pass every tool result through it on every turn, and
// the library's takes a character at a time.
func (g *guard) toJSON(args []jinja.Value, named keywords) (jinja.Value, error) {
	w := jsonWriter{
		out:      g.scratch(),
		comma:    ", ",
		colon:    ": ",
		ascii:    argument(args, named, 1, "ensure_ascii").IsTruthy(),
		sortKeys: argument(args, named, 4, "sort_keys").IsTruthy(),
	}
	if indent := argument(args, named, 2, "indent"); indent.IsString() || indent.IsInt() {
		if argumentSize(indent) > maxSource {
			return emptyString, errLargeResult
		}
		w.comma = ","
		w.newline = "\n"
		w.indent = str(indent)
		if indent.IsInt() {
			w.indent = strings.Repeat(" ", max(0, int(indent.AsInt())))
		}
	}
	if separators := items(argument(args, named, 3, "separators")); len(separators) == 2 {
		w.comma = str(separators[0])
		w.colon = str(separators[1])
	}
	w.value(args[0], 0)
	if w.tooLarge {
		return emptyString, errLargeResult
	}
	return jinja.NewString(string(w.out)), nil
}

// jsonWriter writes what Python's json.dumps does.
type jsonWriter struct {
	out                           []byte
	comma, colon, newline, indent string
	ascii, sortKeys               bool
	tooLarge                      bool
}

func (w *jsonWriter) write(text string) {
	w.tooLarge = w.tooLarge || len(w.out)+len(text) > maxValueSize
	if !w.tooLarge {
		w.out = append(w.out, text...)
	}
}

func (w *jsonWriter) value(value jinja.Value, depth int) {
	switch {
	case depth > maxNesting:
		w.tooLarge = true
	case value.IsString():
		w.quote(value.AsString())
	case value.IsBool():
		w.write(strconv.FormatBool(value.AsBool()))
	case value.IsNumber():
		w.write(jsonNumbers.Replace(value.String()))
	case value.IsList():
		list := items(value)
		w.container("[", "]", len(list), depth, func(i int) { w.value(list[i], depth+1) })
	case value.IsDict():
		dict := value.AsDict()
		keys := dict.Keys
		if w.sortKeys {
			keys = slices.Sorted(slices.Values(keys))
		}
		w.container("{", "}", len(keys), depth, func(i int) {
			w.quote(keys[i])
			w.write(w.colon)
			w.value(dict.Data[keys[i]], depth+1)
		})
	default:
		w.write("null")
	}
}

var jsonNumbers = strings.NewReplacer("inf", "Infinity", "nan", "NaN")

func (w *jsonWriter) container(opening, closing string, n, depth int, item func(int)) {
	w.write(opening)
	for i := 0; i < n && !w.tooLarge; i++ {
		if i > 0 {
			w.write(w.comma)
		}
		w.startLine(depth + 1)
		item(i)
	}
	if n > 0 {
		w.startLine(depth)
	}
	w.write(closing)
}

func (w *jsonWriter) startLine(depth int) {
	if w.newline == "" {
		return
	}
	w.write(w.newline)
	for range depth {
		w.write(w.indent)
	}
}

var jsonEscapes = func() (escapes [256]string) {
	for c := range ' ' {
		escapes[c] = fmt.Sprintf(`\u%04x`, c)
	}
	for i, c := range []byte("\"\\\b\f\n\r\t") {
		escapes[c] = `\` + `"\bfnrt`[i:i+1]
	}
	return escapes
}()

func (w *jsonWriter) quote(text string) {
	w.write(`"`)
	start := 0
	for i := range len(text) {
		if escape := jsonEscapes[text[i]]; escape != "" {
			w.plain(text[start:i])
			w.write(escape)
			start = i + 1
		}
	}
	w.plain(text[start:])
	w.write(`"`)
}

// plain writes a part of a string that has no quote, backslash or control character.
func (w *jsonWriter) plain(text string) {
	if !w.ascii {
		w.write(text)
		return
	}
	for i, r := range text {
		if r <= '~' {
			w.write(text[i : i+1])
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			w.write(fmt.Sprintf(`\u%04x`, unit))
		}
	}
}
