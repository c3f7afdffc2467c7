//go:build e2e && linux

package e2e

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/warmgate/warmgate/internal/hub"
	"github.com/warmgate/warmgate/routing/tokenizer"
)

const corpusSize = 2000

func TestTokenizersEqualTheReference(t *testing.T) {
	t.Setenv("HF_HUB_CACHE", filepath.Join(cacheDir, "hub"))
	sources := []string{"HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"}
	for _, name := range []string{"qwen3", "llama3_1", "deepseek_v3", "gemma3", "mistral_nemo", "gptoss"} {
		sources = append(sources, installed(t, "templates/"+name))
	}
	for _, source := range sources {
		t.Run(filepath.Base(source), func(t *testing.T) {
			dir, err := hub.Fetch(t.Context(), source)
			must(t, err)
			path := filepath.Join(dir, "tokenizer.json")
			tok, err := tokenizer.Load(path)
			must(t, err)
			cache := tok.NewCache(64 << 20)
			before, after := tok.Specials()

			cases := json.NewDecoder(bytes.NewReader(outputOf(t, installed(t, "venv/bin/python"),
				"../routing/tokenizer/testdata/generate.py", path, strconv.Itoa(corpusSize))))
			for i := range corpusSize {
				var want struct {
					Text string
					IDs  []uint32
				}
				must(t, cases.Decode(&want))
				check := func(how string, appendIDs func([]uint32, string) ([]uint32, error)) {
					ids, err := appendIDs(slices.Clone(before), want.Text)
					must(t, err)
					if ids = append(ids, after...); !slices.Equal(ids, want.IDs) {
						t.Fatalf("text %d, %s: %+q\ngives %v\nwant  %v", i, how, want.Text, ids, want.IDs)
					}
				}
				check("plain", tok.Append)
				_, err = cache.Append(nil, want.Text[:len(want.Text)/2])
				must(t, err)
				check("half cached", cache.Append)
				check("cached", cache.Append)
			}
		})
	}
}

func outputOf(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return out
}
