// Package printable keeps text from users and engines from acting on whatever shows it.
package printable

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// String spells out control characters, line breaks, bidi marks and invalid bytes as Go escapes, such as \x1b.
func String(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if !unicode.IsGraphic(r) || r == utf8.RuneError && size == 1 {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		out.WriteString(char)
		text = text[size:]
	}
	return out.String()
}
