package maxcontext

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// words are one token each in the usual vocabularies, which lets a prompt land on its length exactly.
var words = strings.Fields(`the old stone bridge is on a slow river and there we can follow it to
	that quiet garden with warm morning light but you will not have all this now`)

const (
	question = ".\n\nCount upward from 1 for as long as you can."
	// calibrationRounds is how often the second calibration prompt repeats the words.
	calibrationRounds = 2
)

// prompt builds a prompt with that many filler words. It opens with the words shuffled, so that no cache holds it but
// its number of tokens is always the same.
func prompt(filler int) string {
	opening := slices.Clone(words)
	rand.Shuffle(len(opening), func(i, j int) { opening[i], opening[j] = opening[j], opening[i] })
	var text strings.Builder
	text.WriteString("Notes: " + strings.Join(opening, " "))
	for i := range filler {
		text.WriteByte(' ')
		text.WriteString(words[i%len(words)])
	}
	return text.String() + question
}

// estimator predicts an engine's count of a prompt's tokens.
type estimator struct {
	base    int     // with no filler
	perWord float64 // of filler
}

// newEstimator takes the counts of two prompts, with no filler and with calibrationRounds of it.
func newEstimator(bare, filled int) (r estimator, plausible bool) {
	r = estimator{base: bare, perWord: float64(filled-bare) / float64(calibrationRounds*len(words))}
	return r, bare > 0 && r.perWord >= 0.5
}

// slack is how many tokens a prediction may be off by. It is 0 if each word is one token.
func (e estimator) slack() int { return int(math.Ceil(math.Abs(e.perWord-1) * float64(len(words)))) }

// filler is the most words that make a prompt of no more than that many tokens.
func (e estimator) filler(tokens int) int { return max(int(float64(tokens-e.base)/e.perWord), 0) }

func (e estimator) predict(filler int) int { return e.base + int(float64(filler)*e.perWord) }
