package tokenizer

import (
	"unicode"
	"unicode/utf8"
)

// A class is a set of the kinds of character that split patterns tell apart. A character is of one kind.
type class uint16

const (
	upper    class = 1 << iota // \p{Lu} and \p{Lt}
	lower                      // \p{Ll}
	caseless                   // \p{Lm} and \p{Lo}
	mark                       // \p{M}
	number                     // \p{N}
	newline                    // \r and \n
	blank                      // the rest of \s
	symbol                     // \p{P} and \p{S}
	other                      // control, format and unassigned characters

	letter = upper | lower | caseless
	space  = newline | blank
)

var categories = []struct {
	class  class
	tables []*unicode.RangeTable
}{
	{upper, []*unicode.RangeTable{unicode.Lu, unicode.Lt}},
	{lower, []*unicode.RangeTable{unicode.Ll}},
	{caseless, []*unicode.RangeTable{unicode.Lm, unicode.Lo}},
	{mark, []*unicode.RangeTable{unicode.M}},
	{number, []*unicode.RangeTable{unicode.N}},
	{blank, []*unicode.RangeTable{unicode.White_Space}},
	{symbol, []*unicode.RangeTable{unicode.P, unicode.S}},
}

// classes covers the Basic Multilingual Plane.
var classes [1 << 16]class

func init() {
	for r := range classes {
		classes[r] = other
	}
	for _, category := range categories {
		for _, table := range category.tables {
			for _, span := range table.R16 {
				for r := int(span.Lo); r <= int(span.Hi); r += int(span.Stride) {
					classes[r] = category.class
				}
			}
		}
	}
	classes['\r'], classes['\n'] = newline, newline
}

func classOf(r rune) class {
	if int(r) < len(classes) {
		return classes[r]
	}
	for _, category := range categories {
		if unicode.In(r, category.tables...) {
			return category.class
		}
	}
	return other
}

// classAt returns the class of the character at text[i] and where it ends. No class matches the end of text.
func classAt(text string, i int) (c class, end int) {
	if i >= len(text) {
		return 0, i
	}
	if b := text[i]; b < utf8.RuneSelf {
		return classes[b], i + 1
	}
	r, size := utf8.DecodeRuneInString(text[i:])
	return classOf(r), i + size
}

// skip returns the end of the run of characters in set that starts at text[i].
func skip(text string, i int, set class) int {
	for i < len(text) {
		if b := text[i]; b < utf8.RuneSelf {
			if classes[b]&set == 0 {
				break
			}
			i++
			continue
		}
		c, end := classAt(text, i)
		if c&set == 0 {
			break
		}
		i = end
	}
	return i
}
