package workload

import "math/rand/v2"

const bitsPerWord = 6

// words are each one token, after a space, in the usual vocabularies and in the simulator's.
var words = [1 << bitsPerWord]string{
	"the", "a", "an", "and", "or", "but", "of", "to", "in", "on", "at", "by", "for", "with", "from", "as",
	"is", "are", "was", "be", "it", "this", "that", "not", "you", "we", "they", "what", "which", "when", "where", "how",
	"why", "can", "will", "has", "have", "there", "here", "then", "now", "more", "all", "each", "one", "two", "first", "last",
	"next", "same", "new", "old", "long", "short", "warm", "cold", "model", "answer", "question", "word", "story", "river", "light", "morning",
}

// BytesPerWord is a little more than a word takes on average.
const BytesPerWord = 5

// Text generates passages of random words that need no escaping in JSON. Its value is the seed. Passages of
// different seeds differ from their first words, so one run gets no cache hits from another's.
type Text uint64

// NewText returns a Text with a random seed.
func NewText() Text { return Text(rand.Uint64()) }

// Append adds the first n words of a passage, each after a space.
func (t Text) Append(to []byte, passage uint64, n int) []byte {
	var random rand.PCG
	random.Seed(passage, uint64(t))
	var bits uint64
	for i := range n {
		if i%(64/bitsPerWord) == 0 {
			bits = random.Uint64()
		}
		to = append(append(to, ' '), words[bits%uint64(len(words))]...)
		bits >>= bitsPerWord
	}
	return to
}

// AppendPrompt adds the prompt of a trace's request, with one passage for each block id.
func (t Text) AppendPrompt(to []byte, r Request) []byte {
	left := r.Input
	for _, id := range r.Blocks {
		n := min(left, BlockSize)
		to = t.Append(to, id, n)
		left -= n
	}
	return NewText().Append(to, 0, left) // A last, partial block may have no id.
}
