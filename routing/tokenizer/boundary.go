package tokenizer

import (
	"unicode"
	"unicode/utf8"
)

// A boundary is a position in a text, described only by the character on each side. Those two are enough for each
// component to say whether a cut there could change its result, so finding a safe cut reads a few bytes of a text
// and not all of it.
type boundary struct{ left, right rune }

// endsWord reports whether every known split pattern ends a word at the boundary.
func (s boundary) endsWord() bool {
	return classOf(s.left)&letter != 0 && classOf(s.right)&(letter|mark) == 0 &&
		s.right != '\'' && s.right != utf8.RuneError
}

func (s boundary) isASCII() bool { return s.left|s.right < utf8.RuneSelf }

// A cutEffect says how cutting a text at a boundary affects one stage.
type cutEffect int

const (
	cutUnsafe  cutEffect = iota // the cut might change how the stage treats either side
	cutNeutral                  // the cut changes nothing, except that it may divide a piece in two
	cutByStage                  // the stage cuts there itself, whatever the rest of the text is
)

// nextCut returns the first safe cut at or after offset i > 0, or len(text) if there is none. A cut is safe if
// tokenizing the two sides separately, the second at position inside, gives the same ids as tokenizing the whole.
func (t *Tokenizer) nextCut(text string, i int) int {
	for i < len(text) && !utf8.RuneStart(text[i]) {
		i++
	}
	if i >= len(text) {
		return len(text)
	}
	left, _ := utf8.DecodeLastRuneInString(text[:i])
	for offset, right := range text[i:] {
		s := boundary{left, right}
		cut := i + offset
		if s.isASCII() {
			if t.asciiCuts.has(s) {
				return cut
			}
		} else if t.canCut(s) {
			return cut
		}
		if t.rawTokens.roots[text[cut]] != nil && t.rawTokens.startsAt(text, cut, s) {
			return cut
		}
		left = right
	}
	return len(text)
}

// canCut reports whether plain text can be cut safely at a boundary. It follows the boundary through every step.
func (t *Tokenizer) canCut(s boundary) bool {
	if !s.endsWord() || t.rawTokens.mayTouch(s) {
		return false
	}
	for _, n := range t.normalizers {
		var ok bool
		if s, ok = n.atBoundary(s); !ok {
			return false
		}
	}
	if t.normalizedTokens.mayTouch(s) {
		return false
	}
	for _, stage := range t.stages {
		var v cutEffect
		if s, v = stage.atBoundary(s); v != cutNeutral {
			return v == cutByStage
		}
	}
	return t.model.canCut(s.left, s.right)
}

// asciiCuts holds the result of canCut for every boundary between two ASCII characters, one bit each.
type asciiCuts [utf8.RuneSelf][utf8.RuneSelf / 64]uint64

func (c *asciiCuts) has(s boundary) bool { return c[s.left][s.right/64]>>(s.right%64)&1 != 0 }

func (t *Tokenizer) findASCIICuts() (cuts asciiCuts) {
	for left := range rune(utf8.RuneSelf) {
		for right := range rune(utf8.RuneSelf) {
			if t.canCut(boundary{left, right}) {
				cuts[left][right/64] |= 1 << (right % 64)
			}
		}
	}
	return cuts
}

// mayTouch reports whether an added token could span the boundary, or start or end there. The boundary must follow
// a letter, so that no token further away can strip white space across it.
func (a *addedTokens) mayTouch(s boundary) bool {
	left := string(s.left)
	last, first := left[len(left)-1], string(s.right)[0]
	return a.ends[last] || a.roots[first] != nil || a.inner[[2]byte{last, first}]
}

// startsAt reports whether an added token starts at text[i], whatever text comes earlier. s is the boundary at i.
func (a *addedTokens) startsAt(text string, i int, s boundary) bool {
	token, _ := a.match(text[i:])
	if token == nil || token.SingleWord || token.LeftStrip || a.inner[[2]byte{text[i-1], text[i]}] {
		return false
	}
	// An earlier token might strip this one's first character, or be ruled out by it.
	return !a.lookAround || !unicode.IsSpace(s.right) && !isWord(s.right)
}
