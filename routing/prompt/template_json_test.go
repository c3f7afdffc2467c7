package prompt

import (
	"testing"

	"github.com/ardanlabs/jinja"
)

// The library's filter is slow but right, and the fixtures hold ours to Python's too.
func FuzzToJSON(f *testing.F) {
	f.Add(`{"b": [1, -0.0, 1e999, true, null, [], {}], "a": "\"\\\b\f\n\r\t\u001f\u007f é 😀"}`, uint8(0))
	f.Add(`{"b": [{"é": [2.5e-7, -1e999]}], "a": "\u007f 😀"}`, uint8(15))
	library := builtin("__filter_tojson")
	f.Fuzz(func(t *testing.T, text string, options uint8) {
		value, err := decode(raw(text))
		if err != nil {
			return
		}
		named := keywords{"ensure_ascii": jinja.NewBool(options&1 != 0), "sort_keys": jinja.NewBool(options&2 != 0)}
		if options&4 != 0 {
			named["indent"] = jinja.NewInt(int64(options >> 6))
		}
		if options&8 != 0 {
			named["separators"] = must(decode(raw(`[";", "="]`)))
		}
		args := []jinja.Value{value}
		if got, want := must(new(guard).toJSON(args, named)), must(library(args, named)); !got.Equals(want) {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
