package sim

import (
	"math/rand/v2"
	"strings"
	"unicode/utf8"
)

// unusualCharacters take several tokens each, or need an escape in JSON.
var unusualCharacters = []string{"é", "日", "🙂", "\u2028", `"`, `\`, "\n"}

// decoding is the part of a request that says how tokens are chosen and where they stop.
type decoding struct {
	Temperature float64           `json:"temperature"`
	Seed        *int64            `json:"seed"`
	MinTokens   int               `json:"min_tokens"`
	Stop        oneOrMany[string] `json:"stop"`
}

// noise returns the source of one choice's samples, or nil if it is greedy.
func (d decoding) noise(choice int) *rand.PCG {
	switch {
	case d.Temperature <= 0:
		return nil
	case d.Seed != nil:
		return rand.NewPCG(uint64(*d.Seed), uint64(choice))
	}
	return rand.NewPCG(rand.Uint64(), rand.Uint64())
}

// writer chooses each next token from the tokens so far. It does not know which of those came in the prompt, so a
// prompt that ends with the start of an answer goes on as that answer did.
type writer struct {
	script // the passages that are left

	seed    seed
	weights int    // tells one set of weights from another
	written int    // tokens of the first passage
	partial string // the start of a character that the last tokens left incomplete
}

// newWriter returns a writer that has read the prompt. A grammar takes no notice of the prompt.
func newWriter(s script, p prompt, weights int) writer {
	w := writer{script: s, seed: p.seedAt(s.start), weights: weights}
	for _, id := range p.tokens[max(0, s.start-utf8.UTFMax):s.start] {
		_, w.partial = splitIncomplete(w.partial + vocabulary().text(id))
	}
	for _, id := range p.tokens[s.start:] {
		if len(w.passages) > 0 && w.passages[0].forced {
			w.seed = w.seed.then(id)
		} else {
			w.accept(id)
		}
	}
	return w
}

// next returns the next token, which is the end of the turn once the script is over, if mayEnd.
func (w *writer) next(noise *rand.PCG, mayEnd bool) int {
	for _, character := range unusualCharacters {
		if w.partial != "" && strings.HasPrefix(character, w.partial) && (len(w.passages) == 0 || w.passages[0].tokens == nil) {
			return int(character[len(w.partial)])
		}
	}
	switch {
	case len(w.passages) == 0 && mayEnd:
		return vocabulary().ids[turnEnd]
	case len(w.passages) > 0 && w.passages[0].tokens != nil:
		return w.passages[0].tokens[w.written]
	}
	draw := w.seed.draw(w.weights)
	if noise != nil {
		draw = w.seed.draw(int(noise.Uint64()))
	}
	if w.unusual && draw%3 == 0 {
		return int(unusualCharacters[draw/3%len(unusualCharacters)][0])
	}
	words := vocabulary().words // Each is one token wherever it stands, so the text encodes to the tokens that made it.
	return words[draw/3%len(words)]
}

// accept adds a token to those so far. One that departs from the script leaves only free words to write.
func (w *writer) accept(id int) {
	w.seed = w.seed.then(id)
	_, w.partial = splitIncomplete(w.partial + vocabulary().text(id))
	if len(w.passages) == 0 {
		return
	}
	p := w.passages[0]
	if p.tokens != nil && p.tokens[w.written] != id {
		w.passages, w.written = []passage{{words: naturalLength(w.seed)}}, 0
		return
	}
	w.written++
	if w.written == len(p.tokens) || p.tokens == nil && w.written >= p.words && w.partial == "" {
		w.passages, w.written = w.passages[1:], 0
	}
}

// write sets q's output: at most limit tokens, up to the end of the turn or a stop string.
func (q *sequence) write(w writer, d decoding, choice, limit int, mayEnd bool) {
	noise := d.noise(choice)
	text := q.detokenizer // a copy, since q's own follows the tokens as they are sent
	endOfTurn := vocabulary().ids[turnEnd]
	for len(q.tokens) < limit && q.finishReason != "stop" {
		id := w.next(noise, mayEnd && len(q.tokens) >= d.MinTokens)
		w.accept(id)
		q.tokens = append(q.tokens, id)
		if len(d.Stop) > 0 {
			_, q.stopString = text.add(id, false)
		}
		if id == endOfTurn || q.stopString != "" {
			q.finishReason = "stop"
		}
	}
}

// cutShort ends q after its first n tokens, if it has that many.
func (q *sequence) cutShort(n int, reason string) {
	if n <= len(q.tokens) {
		q.tokens, q.finishReason, q.stopString = q.tokens[:n], reason, ""
	}
}
