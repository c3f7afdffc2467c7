package human

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable makes text from users and engines safe to show in a terminal or a log. It writes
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
