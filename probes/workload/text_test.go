package workload

import (
	"slices"
	"strings"
	"testing"
)

func TestPromptsShareExactlyTheBlocksThatTheirIDsDo(t *testing.T) {
	prompt := func(text Text, tokens int, blocks ...uint64) []string {
		return strings.Fields(string(text.AppendPrompt(nil, Request{Input: tokens, Blocks: blocks})))
	}
	text := NewText()
	a, b, unnamed := prompt(text, 600, 0, 1), prompt(text, 1024, 0, 2), prompt(text, 600, 0)
	if len(a) != 600 || len(b) != 1024 || len(unnamed) != 600 {
		t.Fatalf("got %d, %d and %d words", len(a), len(b), len(unnamed))
	}
	const cacheBlock = 16
	if !slices.Equal(a[:BlockSize], b[:BlockSize]) || slices.Equal(a[BlockSize:][:cacheBlock], b[BlockSize:][:cacheBlock]) {
		t.Error("the prompts do not part after their first block")
	}
	if slices.Equal(a[:cacheBlock], prompt(NewText(), 600, 0, 1)[:cacheBlock]) {
		t.Error("another run starts with the same words")
	}
	slices.Sort(b)
	if len(slices.Compact(b)) < len(words)*3/4 {
		t.Error("the text repeats a few words")
	}
}
