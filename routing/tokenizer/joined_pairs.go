package tokenizer

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// spaceMark is how SentencePiece writes a space.
const spaceMark = '▁'

const pairBits = 22

// joinedPairs is the set of adjacent characters that some merge joins. A word can be cut between any other two,
// and its halves merged separately. That matters because a SentencePiece-style model is given a whole text as one
// word. Pairs are hashed to bits, so the set may wrongly forbid a cut, but never wrongly allows one.
type joinedPairs [1 << pairBits / 64]uint64

func pairBit(a, b rune) (word int, mask uint64) {
	i := mixBits(pairOf(uint32(a), uint32(b))) >> (64 - pairBits)
	return int(i / 64), 1 << (i % 64)
}

func (s *joinedPairs) has(a, b rune) bool {
	word, mask := pairBit(a, b)
	return s[word]&mask != 0
}

// findJoinedPairs returns nil if the spelling of the model's tokens does not show which characters they join.
func findJoinedPairs(m *model, spec *modelSpec) *joinedPairs {
	if m.unknown == noID && slices.Contains(m.fallback[:], noID) {
		return nil // dropping a character makes neighbours of others
	}
	// These stand for other text than their own spelling, so they must take no part in merges.
	placeholders := map[string]bool{"": true}
	for token, id := range spec.Vocab {
		if id == m.unknown || strings.HasPrefix(token, "<0x") && slices.Contains(m.fallback[:], id) {
			placeholders[token] = true
		}
	}
	s := new(joinedPairs)
	for _, pair := range spec.Merges {
		if placeholders[pair[0]] || placeholders[pair[1]] {
			return nil
		}
		a, _ := utf8.DecodeLastRuneInString(pair[0])
		b, _ := utf8.DecodeRuneInString(pair[1])
		word, mask := pairBit(a, b)
		s[word] |= mask
	}
	return s
}

// canCut reports whether a word can be cut between a and b.
func (m *model) canCut(a, b rune) bool {
	if m.joinedPairs == nil || m.joinedPairs.has(a, b) {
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
		if a, _ := utf8.DecodeLastRuneInString(text[:n]); m.canCut(a, spaceMark) {
			return n
		}
	}
}
