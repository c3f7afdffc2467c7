package feed_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/routing/kvcache"
)

func TestIndexPredictsRealEnginesFromTheirEvents(t *testing.T) {
	for name, kind := range map[string]inference.Engine{
		"vllm/cache": inference.VLLM, "vllm/offloading": inference.VLLM, "sglang/cache": inference.SGLang, "sglang/hicache": inference.SGLang,
	} {
		t.Run(name, func(t *testing.T) {
			history, err := os.ReadFile(filepath.Join("..", "testdata", name+"_history.jsonl"))
			if err != nil {
				t.Fatal(err)
			}
			decoder, index := engine.NewBatchDecoder(kind), kvcache.NewIndex()
			index.Reset(true)
			var requests, hits int
			for line := range bytes.Lines(history) {
				var step struct {
					Batches [][]byte
					Tokens  []uint32
					Salt    string
					Cached  int `json:"cached_tokens"`
				}
				if err := json.Unmarshal(line, &step); err != nil {
					t.Fatal(err)
				}
				for _, batch := range step.Batches {
					events, err := decoder.Decode(batch)
					if err != nil {
						t.Fatal(err)
					}
					index.Apply(events)
				}
				var predicted int
				if size := index.BlockSize(); size > 0 {
					keys := kvcache.Keys(nil, kvcache.Root("", step.Salt), step.Tokens, size)
					predicted = kvcache.CachedTokens(index.Match(keys), size, len(step.Tokens))
					if kind != inference.VLLM { // vLLM alone loads the block of the last token.
						keys = keys[:(len(step.Tokens)-1)/size]
					}
					predicted += size * index.MatchBelow(keys, predicted/size).Sum()
				}
				requests++
				if predicted != step.Cached {
					t.Errorf("request %d: predicted %d cached tokens, and the engine had %d", requests, predicted, step.Cached)
				}
				if step.Cached > 0 {
					hits++
				}
			}
			stats := index.Stats()
			t.Logf("%d of %d requests hit; %+v", hits, requests, stats)
			if hits == 0 || stats.Removed == 0 || stats.History != kvcache.Complete || stats.Inexact {
				t.Error("want hits, evictions and an index that is complete and exact")
			}
		})
	}
}
