package tokenizer

import (
	"cmp"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// normalizable holds the characters that the reference's normalization tables know. It leaves newer
// ones as they are.
var normalizable = rangetable.Assigned("9.0.0")

// A unicodeForm is a Unicode normalization form. Package norm only finds what needs changing and
// supplies the tables, because its own output has a joiner put in after every 30 combining marks.
type unicodeForm struct {
	form, decomposed norm.Form
}

type classedRune struct {
	r     rune
	class uint8 // canonical combining class; 0 for a starter
}

func (u unicodeForm) apply(text string, _ position) string {
	var (
		out   []byte
		runes []classedRune
	)
	for {
		start := u.form.QuickSpanString(text)
		if start == len(text) {
			break
		}
		// The span may have stopped at norm's limit, in the middle of a run of marks.
		for start > 0 && !u.startsSegment(text[start:]) {
			_, size := utf8.DecodeLastRuneInString(text[:start])
			start -= size
		}
		end := start + runeSize(text[start:])
		for end < len(text) && !u.startsSegment(text[end:]) {
			end += runeSize(text[end:])
		}
		runes = u.decompose(runes[:0], text[start:end])
		if u.form != u.decomposed {
			runes = compose(runes)
		}
		out = append(out, text[:start]...)
		for _, c := range runes {
			out = utf8.AppendRune(out, c.r)
		}
		text = text[end:]
	}
	if out == nil {
		return text
	}
	return string(append(out, text...))
}

func runeSize(text string) int {
	_, size := utf8.DecodeRuneInString(text)
	return size
}

// startsSegment reports whether the first character of text is unaffected by what precedes it.
func (u unicodeForm) startsSegment(text string) bool {
	return u.form.PropertiesString(text).BoundaryBefore()
}

// decompose appends the full decomposition of text, in canonical order.
func (u unicodeForm) decompose(runes []classedRune, text string) []classedRune {
	for _, r := range text {
		if !unicode.Is(normalizable, r) {
			runes = append(runes, classedRune{r: r})
			continue
		}
		parts := u.decomposed.String(string(r))
		for i, part := range parts {
			runes = append(runes, classedRune{part, norm.NFD.PropertiesString(parts[i:]).CCC()})
		}
	}
	for start := 0; start < len(runes); start++ {
		end := start
		for end < len(runes) && runes[end].class != 0 {
			end++
		}
		sortMarks(runes[start:end])
		start = end
	}
	return runes
}

func sortMarks(marks []classedRune) {
	slices.SortStableFunc(marks, func(a, b classedRune) int { return cmp.Compare(a.class, b.class) })
}

// compose is canonical composition (UAX #15), in place.
func compose(runes []classedRune) []classedRune {
	out := runes[:0]
	starter := -1
	for _, c := range runes {
		if last := len(out) - 1; starter >= 0 && (starter == last || out[last].class < c.class) {
			if r, ok := composite(out[starter].r, c.r); ok {
				out[starter].r = r
				continue
			}
		}
		if c.class == 0 {
			starter = len(out)
		}
		out = append(out, c)
	}
	return out
}

func composite(a, b rune) (_ rune, ok bool) {
	composed := norm.NFC.String(string([]rune{a, b}))
	r, size := utf8.DecodeRuneInString(composed)
	return r, size == len(composed) && unicode.Is(normalizable, r)
}

func (u unicodeForm) atBoundary(s boundary) (boundary, bool) {
	left, right := string(s.left), string(s.right)
	return s, u.startsSegment(left) && u.form.QuickSpanString(left) == len(left) &&
		u.startsSegment(right) && u.form.QuickSpanString(right) == len(right) &&
		u.form.PropertiesString(right).BoundaryAfter()
}
