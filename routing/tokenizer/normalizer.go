package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// maxGrowth bounds how many times longer a chain of replacements can make a text.
const maxGrowth = 64

// A normalizer rewrites the text between added tokens.
type normalizer interface {
	apply(text string, at position) string
	// atBoundary reports whether the text on each side of a boundary can be normalized alone, and what the two
	// characters at the boundary become.
	atBoundary(s boundary) (_ boundary, ok bool)
}

type normalizers []normalizer

var unicodeForms = map[string]unicodeForm{
	"NFC":  {form: norm.NFC, decomposed: norm.NFD},
	"NFD":  {form: norm.NFD, decomposed: norm.NFD},
	"NFKC": {form: norm.NFKC, decomposed: norm.NFKD},
	"NFKD": {form: norm.NFKD, decomposed: norm.NFKD},
}

func newNormalizers(components []*component) (normalizers, error) {
	if len(components) > maxComponents {
		return nil, unsupported("a sequence of more than %d", maxComponents)
	}
	var all normalizers
	growth := 1
	for _, c := range components {
		switch c.Type {
		case "NFC", "NFD", "NFKC", "NFKD":
			all = append(all, unicodeForms[c.Type])
		case "Lowercase":
			all = append(all, lowercase{})
		case "Prepend":
			all = append(all, prepend(c.Prepend))
			growth *= 1 + len(c.Prepend)
		case "Replace":
			from := c.Pattern.Literal
			if from == "" {
				return nil, unsupported("Replace with a pattern that is not a String")
			}
			all = append(all, replace{from, c.Content})
			growth *= max(1, (len(c.Content)+len(from)-1)/len(from))
		default:
			return nil, unsupported("type %q", c.Type)
		}
		if growth > maxGrowth {
			return nil, unsupported("making text over %d times longer", maxGrowth)
		}
	}
	return all, nil
}

func (all normalizers) apply(text string, at position) string {
	for _, n := range all {
		text = n.apply(text, at)
	}
	return text
}

type prepend string

func (p prepend) apply(text string, at position) string {
	if text == "" || at == inside {
		return text
	}
	return string(p) + text
}

func (prepend) atBoundary(s boundary) (boundary, bool) { return s, true }

type replace struct{ from, to string }

func (r replace) apply(text string, _ position) string {
	return strings.ReplaceAll(text, r.from, r.to)
}

func (r replace) atBoundary(s boundary) (boundary, bool) {
	if r.from == string(s.right) && r.to != "" {
		s.right, _ = utf8.DecodeRuneInString(r.to)
		return s, r.from != string(s.left)
	}
	return s, !strings.ContainsRune(r.from, s.left) && !strings.ContainsRune(r.from, s.right)
}

type lowercase struct{}

// dottedI is the one capital whose lower case is two characters.
const dottedI = 'İ'

func (lowercase) apply(text string, _ position) string {
	return strings.ToLower(strings.ReplaceAll(text, string(dottedI), "i\u0307"))
}

func (lowercase) atBoundary(s boundary) (boundary, bool) {
	return boundary{unicode.ToLower(s.left), unicode.ToLower(s.right)}, s.left != dottedI
}
