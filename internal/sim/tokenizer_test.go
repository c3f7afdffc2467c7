package sim

import (
	"slices"
	"strings"
	"testing"
)

func TestEveryWordOfTheModelIsOneToken(t *testing.T) {
	v := vocabulary()
	equal(t, "distinct tokens", len(v.ids), len(v.texts)) // tokenizer.json keys its vocabulary by text
	if got := v.encode(" " + strings.Join(strings.Fields(corpus), " ")); !slices.Equal(got, v.words) {
		t.Errorf("the corpus encodes to %v, want %v", got, v.words)
	}
}

// FuzzEncode holds the encoder to the definition of BPE: each merge in turn, over the unsplit text.
func FuzzEncode(f *testing.F) {
	for _, text := range []string{corpus, "Thereafter,  they'll\tremember 世界 🙂\xff", "a<|im_start|><|im_end <|im_end|> the", "eee nnn lllll"} {
		f.Add(text)
	}
	v := vocabulary()
	ranked := make(map[int]pair)
	for p, id := range v.merges {
		ranked[id] = p
	}
	f.Fuzz(func(t *testing.T, text string) {
		var want []int
		for rest := text; rest != ""; {
			next := rest[:1]
			for _, special := range specialTokens {
				if strings.HasPrefix(rest, special) {
					next = special
				}
			}
			want, rest = append(want, v.ids[next]), rest[len(next):]
		}
		for rank := range len(ranked) {
			want = replacePair(want, ranked[256+rank], 256+rank)
		}
		if got := v.encode(text); !slices.Equal(got, want) || v.decode(got) != text {
			t.Errorf("%q encodes to %v, want %v", text, got, want)
		}
	})
}
