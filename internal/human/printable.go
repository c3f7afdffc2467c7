package human

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable keeps text from users and engines from acting on whatever shows it. It spells out
// control characters, line breaks, bidi marks and invalid bytes as Go escapes, such as \x1b.
func Printable(text string) string {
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
