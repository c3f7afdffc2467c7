package tokenizer

import (
	"encoding/json/v2"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// families names the small tokenizers that testdata/generate.py has trained.
var families = []string{
	"smollm", "qwen", "qwen35", "llama3", "gpt-oss", "tekken", "deepseek",
	"gemma", "llama2", "mistral", "flags", "unknowns", "behaviors",
}

func load(t testing.TB, family string) *Tokenizer {
	t.Helper()
	tok, err := Load(filepath.Join("testdata", family+".tokenizer.json"))
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

func fixture[T any](t testing.TB, name string) (values []T) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err == nil {
		err = json.Unmarshal(data, &values)
	}
	if err != nil || len(values) == 0 {
		t.Fatalf("%s: %d values, %v", name, len(values), err)
	}
	return values
}

type appender interface {
	Append(ids []uint32, text string) ([]uint32, error)
}

func encode(t testing.TB, a appender, text string) []uint32 {
	t.Helper()
	ids, err := a.Append(nil, text)
	if err != nil {
		t.Error(err)
	}
	return ids
}

func TestIDsEqualTheReference(t *testing.T) {
	texts := fixture[string](t, "texts.json")
	for _, family := range families {
		t.Run(family, func(t *testing.T) {
			tok, sums := load(t, family), fixture[uint32](t, family+".sums.json")
			before, after := tok.Specials()
			for i, text := range texts {
				ids := slices.Concat(before, encode(t, tok, text), after)
				if crc32.ChecksumIEEE([]byte(strings.Trim(fmt.Sprint(ids), "[]"))) != sums[i] {
					t.Fatalf("text %d, %+q, gives %v", i, text, ids)
				}
			}
		})
	}
}

func TestAppendKeepsWhatIsThere(t *testing.T) {
	tok := load(t, "qwen")
	head := encode(t, tok, "th") // would merge with what follows
	got, err := tok.Append(slices.Clone(head), "e router")
	if want := slices.Concat(head, encode(t, tok, "e router")); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestKnownFamiliesNeedNoRegexEngine(t *testing.T) {
	for _, family := range families {
		usesEngine := slices.ContainsFunc(load(t, family).stages, func(s stage) bool {
			general, _ := s.(split)
			_, ok := general.pattern.(regex)
			return ok
		})
		if usesEngine != (family == "behaviors") {
			t.Errorf("%s: uses the engine: %t", family, usesEngine)
		}
	}
}

// Quadratic work on any of these would outlast the test binary's time limit.
func TestLongRuns(t *testing.T) {
	for family, units := range map[string][]string{
		"qwen":    {"a", "\u0301\u0316", "<|i"},
		"gpt-oss": {"A", "\n "},
		"gemma":   {" "},
		"flags":   {" [left]"},
	} {
		tok := load(t, family)
		for _, unit := range units {
			text := strings.Repeat(unit, 1<<18)
			if ids := encode(t, tok.NewCache(0), text); len(ids) == 0 || len(ids) > len(text) {
				t.Errorf("%s: %d ids for %d bytes of %q", family, len(ids), len(text), unit)
			}
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	texts := fixture[string](t, "texts.json")
	alone, shared := load(t, "qwen"), load(t, "qwen")
	cache := shared.NewCache(16 << 10)
	cache.pieceSize = 16
	var wg sync.WaitGroup
	want := make([][]uint32, len(texts))
	for i, text := range texts {
		want[i] = encode(t, alone, text)
	}
	for _, a := range []appender{shared, shared, cache, cache} {
		wg.Go(func() {
			for i, text := range texts {
				if got := encode(t, a, text); !slices.Equal(got, want[i]) {
					t.Errorf("%+q gives %v, want %v", text, got, want[i])
				}
			}
		})
	}
	wg.Wait()
}
