package tokenizer

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// checkCuts compares a cache, cold and warm, with the tokenizer itself.
func checkCuts(t *testing.T, tok *Tokenizer, text string, pieceSize int) {
	t.Helper()
	want, err := tok.Append(nil, text)
	if err != nil {
		return
	}
	cache := tok.NewCache(1 << 20)
	cache.pieceSize = pieceSize
	for range 2 {
		if got, err := cache.Append(nil, text); err == nil && !slices.Equal(got, want) {
			t.Fatalf("%+q gives %v, want %v", text, got, want)
		}
	}
}

func TestEveryCutIsSafe(t *testing.T) {
	texts := fixture[string](t, "texts.json")
	for _, family := range families {
		t.Run(family, func(t *testing.T) {
			tok := load(t, family)
			for _, text := range texts {
				checkCuts(t, tok, text, 1)
			}
		})
	}
}

func FuzzCache(f *testing.F) {
	var tokenizers []*Tokenizer
	texts := fixture[string](f, "texts.json")
	for i, family := range families {
		tokenizers = append(tokenizers, load(f, family))
		f.Add(uint8(i), uint8(0), strings.Join(texts[3*i:3*i+3], "\xe4"))
	}
	f.Fuzz(func(t *testing.T, family, pieceSize uint8, text string) {
		checkCuts(t, tokenizers[int(family)%len(tokenizers)], text, 1+int(pieceSize%8))
	})
}

// chat returns turns of about 2 KB each.
func chat(turns int) string {
	var b strings.Builder
	for turn := range turns {
		b.WriteString("<|im_start|>user\n")
		for line := range 27 {
			fmt.Fprintf(&b, "The router sends request %d to replica %d, whose cache is already warm.\n", turn, line)
		}
		b.WriteString("</s>\n")
	}
	return b.String()
}

// A byteCounter is a last stage that counts the bytes that are really tokenized.
type byteCounter struct{ bytes *int }

func (m byteCounter) chain(_ *encoder, next sink) sink {
	return func(piece string, at position) {
		*m.bytes += len(piece)
		next(piece, at)
	}
}

func (byteCounter) atBoundary(s boundary) (boundary, cutEffect) { return s, cutNeutral }

func countingCache(t *testing.T, family string, maxBytes int) (cost func(text string) int) {
	tok, bytes := load(t, family), new(int)
	tok.stages = append(tok.stages, byteCounter{bytes})
	cache := tok.NewCache(maxBytes)
	return func(text string) int {
		*bytes = 0
		encode(t, cache, text)
		return *bytes
	}
}

func TestLongerTextCostsOnlyItsEnd(t *testing.T) {
	for name, text := range map[string]string{
		"chat":  chat(20),
		"plain": strings.NewReplacer("<", "", ">", "", "\n", " ").Replace(chat(20)),
		"CJK":   strings.Repeat("日本語の、中国人是一。", 1500),
	} {
		for _, family := range families {
			// These are cut only at added tokens, or only at spaces.
			if family == "behaviors" && name != "chat" || name == "CJK" && (family == "unknowns" || family == "flags") {
				continue
			}
			cost := countingCache(t, family, 8<<20)
			cost(text[:len(text)-100])
			if got := cost(text); got == 0 || got > 3*pieceSize {
				t.Errorf("%s, %s: 100 more bytes cost %d", family, name, got)
			}
		}
	}
}

func TestCacheKeepsWhatIsInUse(t *testing.T) {
	cost := countingCache(t, "qwen", 64<<10)
	used, idle := chat(2), strings.ToUpper(chat(2))
	cost(used)
	cold := cost(idle)
	for i := range 50 {
		cost(fmt.Sprint(i, chat(1)))
		if got := cost(used); got >= pieceSize {
			t.Fatalf("after %d other texts, one in use cost %d", i, got)
		}
	}
	if got := cost(idle); got != cold {
		t.Errorf("an idle text cost %d, want %d", got, cold)
	}
}

func TestCacheMemoryIsBounded(t *testing.T) {
	const limit = 256 << 10
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	cache := load(t, "qwen").NewCache(limit)
	empty := heap()
	encode(t, cache, chat(400))
	if held := heap() - empty; held < limit/3 || held > limit*11/10 {
		t.Errorf("it holds %d bytes, with a limit of %d", held, limit)
	}
	runtime.KeepAlive(cache)
}

func BenchmarkNextTurn(b *testing.B) {
	for _, family := range []string{"qwen", "gemma"} {
		b.Run(family, func(b *testing.B) {
			cache, history, turn := load(b, family).NewCache(64<<20), chat(199), strings.ToLower(chat(1))
			text, ids := history+turn, encode(b, cache, history)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				ids, _ = cache.Append(ids[:0], history)
				ids, _ = cache.tokenizer.Append(ids, turn)
			}
		})
	}
}
