package tokenizer

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// spaceMark is how SentencePiece writes a space.
const spaceMark = '▁'

const spanBits = 22

// spans is the set of neighbouring characters that some merge joins. Between any others a word can be
// cut and its halves merged apart, which matters because a SentencePiece-style model is given a whole
// text as one word. Pairs share bits, so it may wrongly forbid a cut, but never wrongly allows one.
type spans [1 << spanBits / 64]uint64

func spanBit(a, b rune) (word int, mask uint64) {
	i := scatter(pairOf(uint32(a), uint32(b))) >> (64 - spanBits)
	return int(i / 64), 1 << (i % 64)
}

func (s *spans) has(a, b rune) bool {
	word, mask := spanBit(a, b)
	return s[word]&mask != 0
}

// findSpans returns nil if the spelling of the model's tokens does not show which characters they join.
func findSpans(m *model, spec *modelSpec) *spans {
	if m.unknown == noID && slices.Contains(m.fallback[:], noID) {
		return nil // dropping a character makes neighbours of others
	}
	// These stand for other text than their own spelling, so they must take no part in merges.
	standIns := map[string]bool{"": true}
	for token, id := range spec.Vocab {
		if id == m.unknown || strings.HasPrefix(token, "<0x") && slices.Contains(m.fallback[:], id) {
			standIns[token] = true
		}
	}
	s := new(spans)
	for _, pair := range spec.Merges {
		if standIns[pair[0]] || standIns[pair[1]] {
			return nil
		}
		a, _ := utf8.DecodeLastRuneInString(pair[0])
		b, _ := utf8.DecodeRuneInString(pair[1])
		word, mask := spanBit(a, b)
		s[word] |= mask
	}
	return s
}

// separates reports whether a word can be cut between a and b.
func (m *model) separates(a, b rune) bool {
	if m.spans == nil || m.spans.has(a, b) {
		return false
	}
	id, _ := m.char(string(b))
	return id != noID // or it might fuse with an unknown a
}

// firstWord returns the length of text up to the first space mark that it can be cut before.
func (m *model) firstWord(text string) int {
	for n := 1; ; n++ {
		i := strings.Index(text[n:], string(spaceMark))
		if i < 0 {
			return len(text)
		}
		n += i
		if a, _ := utf8.DecodeLastRuneInString(text[:n]); m.separates(a, spaceMark) {
			return n
		}
	}
}
