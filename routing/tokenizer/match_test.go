package tokenizer

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func pieces(s stage, text string) (all []string) {
	e := &encoder{budget: 1 << 62}
	s.chain(e, func(piece string, _ position) { all = append(all, piece) })(text, textStart)
	return all
}

// A small vocabulary hides most wrong cuts, so the pieces themselves are compared.
func TestScannersMatchAsTheirPatternsDo(t *testing.T) {
	alphabet := strings.Split("a|s|ll|A|T|RE|ǅ|中|ー|・|é|\u0301|'|'|1|½|.|/|€|😀|𠮷|\x00| | |\t|\u3000|\n|\r", "|")
	for pattern, s := range scanners {
		re, err := compileRegex(pattern)
		if err != nil {
			t.Fatal(err)
		}
		re.MatchTimeout *= 1000
		rng := rand.New(rand.NewPCG(1, 2))
		for range 3000 {
			var text string
			for range 1 + rng.IntN(10) {
				text += alphabet[rng.IntN(len(alphabet))]
			}
			if got, want := pieces(s, text), pieces(split{pattern: re, behavior: isolated}, text); !slices.Equal(got, want) {
				t.Errorf("%s\ncuts %q into %q, want %q", pattern, text, got, want)
				break
			}
		}
	}
}
