package tokenizer

import (
	"unicode"
	"unicode/utf8"
)

// A seam is a place in a text, known only by the characters on each side. Each component can say from
// those alone whether cutting there could change its result, so finding a safe cut reads a few bytes
// of a text and not all of it.
type seam struct{ left, right rune }

// endsWord reports whether no word of any known pattern can go on across the seam.
func (s seam) endsWord() bool {
	return classOf(s.left)&letter != 0 && classOf(s.right)&(letter|mark) == 0 &&
		s.right != '\'' && s.right != utf8.RuneError
}

func (s seam) isASCII() bool { return s.left|s.right < utf8.RuneSelf }

// A verdict is what a stage does at a seam.
type verdict int

const (
	unsafe    verdict = iota // a cut might change how it treats either side
	undecided                // a cut changes nothing, except that it may halve a piece
	apart                    // it cuts there itself, whatever the rest of the text
)

// nextCut returns the first offset from i > 0 at which the ids of text are those of its two sides put
// together, the second taken as lying inside a text. It returns len(text) if there is none.
func (t *Tokenizer) nextCut(text string, i int) int {
	for i < len(text) && !utf8.RuneStart(text[i]) {
		i++
	}
	if i >= len(text) {
		return len(text)
	}
	left, _ := utf8.DecodeLastRuneInString(text[:i])
	for offset, right := range text[i:] {
		s, cut := seam{left, right}, i+offset
		if s.isASCII() {
			if t.asciiCuts.has(s) {
				return cut
			}
		} else if t.separates(s) {
			return cut
		}
		if t.rawTokens.roots[text[cut]] != nil && t.rawTokens.startsAt(text, cut, s) {
			return cut
		}
		left = right
	}
	return len(text)
}

// separates reports whether plain text can be cut at a seam, by following it through every step.
func (t *Tokenizer) separates(s seam) bool {
	if !s.endsWord() || t.rawTokens.touch(s) {
		return false
	}
	for _, n := range t.normalizers {
		var ok bool
		if s, ok = n.across(s); !ok {
			return false
		}
	}
	if t.normalizedTokens.touch(s) {
		return false
	}
	for _, stage := range t.stages {
		var v verdict
		if s, v = stage.across(s); v != undecided {
			return v == apart
		}
	}
	return t.model.separates(s.left, s.right)
}

// asciiCuts holds the answers of separates for the commonest seams, a bit each.
type asciiCuts [utf8.RuneSelf][utf8.RuneSelf / 64]uint64

func (c *asciiCuts) has(s seam) bool { return c[s.left][s.right/64]>>(s.right%64)&1 != 0 }

func (t *Tokenizer) findASCIICuts() (cuts asciiCuts) {
	for left := range rune(utf8.RuneSelf) {
		for right := range rune(utf8.RuneSelf) {
			if t.separates(seam{left, right}) {
				cuts[left][right/64] |= 1 << (right % 64)
			}
		}
	}
	return cuts
}

// touch reports whether a token could span the seam, or start or end there. The seam must follow a
// letter, so that no token can strip white space across it from further off.
func (a *addedTokens) touch(s seam) bool {
	left := string(s.left)
	last, first := left[len(left)-1], string(s.right)[0]
	return a.ends[last] || a.roots[first] != nil || a.inner[[2]byte{last, first}]
}

// startsAt reports whether a token starts at text[i], the place of s, whatever comes earlier.
func (a *addedTokens) startsAt(text string, i int, s seam) bool {
	token, _ := a.match(text[i:])
	if token == nil || token.SingleWord || token.LeftStrip || a.inner[[2]byte{text[i-1], text[i]}] {
		return false
	}
	// An earlier token might strip this one's first character, or be ruled out by it.
	return !a.lookAround || !unicode.IsSpace(s.right) && !isWord(s.right)
}
