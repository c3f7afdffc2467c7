package sim

import (
	"strings"
	"sync"
)

// corpus is what the tokenizer is trained on, and all that the model can say.
// Editing it changes every token id and every reply.
const corpus = `
	the a an and or but of to in on at by for with from as is are was be it this that not
	you we they what which when where how why can will has have there here then now more
	all each one two first last next same new old long short warm cold quick slow quiet
	simulated engine model token prompt cache block prefix route gate reply answer question
	stream queue batch word story river stone light morning garden window bridge harbor
	reads writes keeps finds waits opens follows carries remembers hello world help`

// vocabulary returns the one tokenizer that all simulated engines share. It is read-only.
var vocabulary = sync.OnceValue(func() *tokenizer { return train(strings.Fields(corpus)) })

// train merges the commonest pair of tokens until every word, after a space, is one token.
func train(corpus []string) *tokenizer {
	t := &tokenizer{ids: make(map[string]int), merges: make(map[pair]int)}
	for b := range 256 {
		t.add(string([]byte{byte(b)}))
	}
	words := make([][]int, len(corpus))
	for i, word := range corpus {
		words[i] = byteIDs(" " + word)
	}
	for p, ok := commonestPair(words); ok; p, ok = commonestPair(words) {
		t.merges[p] = t.add(t.decode(p[:]))
		for i := range words {
			words[i] = replacePair(words[i], p, t.merges[p])
		}
	}
	for _, word := range words {
		t.words = append(t.words, word[0])
	}
	for _, text := range addedTokens {
		t.add(text)
	}
	return t
}

// commonestPair breaks a tie in favor of the pair that reached the count first.
func commonestPair(words [][]int) (best pair, ok bool) {
	counts := make(map[pair]int)
	most := 0
	for _, word := range words {
		for i := range len(word) - 1 {
			p := pair(word[i:])
			counts[p]++
			if counts[p] > most {
				best, most = p, counts[p]
			}
		}
	}
	return best, most > 0
}

func (t *tokenizer) add(text string) (id int) {
	t.ids[text] = len(t.texts)
	t.texts = append(t.texts, text)
	return t.ids[text]
}
