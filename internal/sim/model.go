package sim

import (
	"math"
	"math/rand/v2"
)

// embeddingSize is the number of dimensions of an embedding, unless the request names another.
const embeddingSize = 32

// seed replaces the model's state: it is a hash of all the tokens so far, and the output is a function of it.
type seed uint64

// then returns the seed after one more token.
func (s seed) then(token int) seed {
	s = (s + seed(token) + 1) * 0x9E3779B97F4A7C15
	return s ^ s>>29
}

func (s seed) thenBytes(data []byte) seed {
	for _, b := range data {
		s = s.then(int(b))
	}
	return s
}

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
