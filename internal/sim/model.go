package sim

import (
	"math"
	"math/rand/v2"
)

// embeddingSize is the number of dimensions of an embedding, unless the request names another.
const embeddingSize = 32

// seed replaces the model: all output is a pure function of the prompt's seed.
type seed uint64

// token returns the output token at position i. It is always a whole word, so a reply sent
// back as history encodes to the very tokens that were generated and cached.
func (s seed) token(i int) int {
	words := vocabulary().words
	return words[s.draw(i)%len(words)]
}

// naturalLength is where the output stops when the request sets no limit: after 16 to 47 tokens.
func (s seed) naturalLength() int { return 16 + s.draw(-1)%32 }

// embedding returns a unit vector.
func (s seed) embedding(size int) []float32 {
	vector := make([]float32, size)
	var squares float64
	for i := range vector {
		vector[i] = float32(s.draw(i)%2000) - 999.5
		squares += float64(vector[i]) * float64(vector[i])
	}
	for i := range vector {
		vector[i] /= float32(math.Sqrt(squares))
	}
	return vector
}

// score returns a relevance from 0 to 1.
func (s seed) score() float64 { return float64(s.draw(0)%1_000_000) / 1_000_000 }

func (s seed) draw(i int) int {
	return int(rand.NewPCG(uint64(s), uint64(i)).Uint64() >> 33)
}
