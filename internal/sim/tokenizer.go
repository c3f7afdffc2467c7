package sim

import (
	"slices"
	"strings"
)

// The special tokens, which match wherever they appear in text.
const (
	endOfText        = "<|endoftext|>"
	turnStart        = "<|im_start|>"
	turnEnd          = "<|im_end|>"
	imagePlaceholder = "<|image|>"
)

// The markers are single tokens too, but are part of an answer's text.
const (
	thinkStart = "<think>"
	thinkEnd   = "</think>"
	callStart  = "<tool_call>"
	callEnd    = "</tool_call>"
)

var (
	specialTokens = []string{endOfText, turnStart, turnEnd, imagePlaceholder}
	addedTokens   = slices.Concat(specialTokens, []string{thinkStart, thinkEnd, callStart, callEnd})
)

// tokenizer is a byte-level BPE. Ids 0 to 255 are the bytes, then come the merges in rank order,
// then the added tokens.
//
// Merges join only lower-case ASCII letters and one leading space. Splitting text into such words
// therefore changes no id, and a Hugging Face BPE with the same merges behind a ByteLevel
// pre-tokenizer (use_regex and add_prefix_space false) agrees with it.
type tokenizer struct {
	texts  []string // by id
	ids    map[string]int
	merges map[pair]int // the id that each pair becomes
	words  []int        // the ids of the corpus's words, each with its leading space
}

type pair [2]int

func (t *tokenizer) encode(text string) []int {
	tokens := make([]int, 0, len(text)/3)
	for text != "" {
		piece := nextPiece(text)
		text = text[len(piece):]
		if id, ok := t.ids[piece]; ok {
			tokens = append(tokens, id)
		} else {
			tokens = append(tokens, t.merge(byteIDs(piece))...)
		}
	}
	return tokens
}

func (t *tokenizer) decode(tokens []int) string {
	var text strings.Builder
	for _, id := range tokens {
		text.WriteString(t.text(id))
	}
	return text.String()
}

// text is empty for an id that is out of the vocabulary.
func (t *tokenizer) text(id int) string {
	if !t.has(id) {
		return ""
	}
	return t.texts[id]
}

func (t *tokenizer) has(id int) bool { return id >= 0 && id < len(t.texts) }

// merge applies the merges to one word, lowest rank first.
func (t *tokenizer) merge(word []int) []int {
	for {
		best, bestID := pair{}, len(t.texts)
		for i := range len(word) - 1 {
			p := pair(word[i:])
			if id, ok := t.merges[p]; ok && id < bestID {
				best, bestID = p, id
			}
		}
		if !t.has(bestID) {
			return word
		}
		word = replacePair(word, best, bestID)
	}
}

// nextPiece returns the added token, word or single byte that text starts with.
func nextPiece(text string) string {
	if text[0] == '<' {
		if i := slices.IndexFunc(addedTokens, func(s string) bool { return strings.HasPrefix(text, s) }); i >= 0 {
			return addedTokens[i]
		}
	}
	end := 1
	if text[0] == ' ' || isLower(text[0]) {
		for end < len(text) && isLower(text[end]) {
			end++
		}
	}
	return text[:end]
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }

func byteIDs(text string) []int {
	ids := make([]int, len(text))
	for i := range ids {
		ids[i] = int(text[i])
	}
	return ids
}

// replacePair rewrites word in place.
func replacePair(word []int, p pair, id int) []int {
	merged := word[:0]
	for i := 0; i < len(word); i++ {
		if i+1 < len(word) && pair(word[i:]) == p {
			merged = append(merged, id)
			i++
		} else {
			merged = append(merged, word[i])
		}
	}
	return merged
}
