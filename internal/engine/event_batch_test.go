package engine

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// The tokens of the fixtures' first block, first two blocks, and third block.
const (
	oneBlock   = "[1 200 40000 151000]"
	twoBlocks  = "[1 200 40000 151000 5 6 7 8]"
	thirdBlock = "[9 10 11 12]"
)

// describeEvents writes events as text, with a letter for each hash in the order of their appearance.
func describeEvents(events []kvcache.Event) string {
	var seen []uint64
	letters := func(hashes ...uint64) (text string) {
		for _, hash := range hashes {
			if !slices.Contains(seen, hash) {
				seen = append(seen, hash)
			}
			text = fmt.Sprintf("%s%c", text, 'a'+slices.Index(seen, hash))
		}
		return text
	}
	var reported []string
	for _, e := range events {
		text := map[kvcache.EventType]string{
			kvcache.Stored: "+", kvcache.Removed: "-", kvcache.Cleared: "cleared", kvcache.Inexact: "inexact",
			kvcache.StoredInHost: "host+", kvcache.RemovedFromHost: "host-", kvcache.StoredInStorage: "storage+", kvcache.RemovedFromStorage: "storage-",
		}[e.Type]
		if e.HasParent {
			text += letters(e.Parent) + ">"
		}
		text += letters(e.Hashes...)
		if e.Type == kvcache.Stored || e.BlockSize > 0 {
			text += fmt.Sprintf("/%d%v", e.BlockSize, e.Tokens)
		}
		if e.Adapter != "" || e.Salt != "" {
			text += fmt.Sprintf("(%s,%s)", e.Adapter, e.Salt)
		}
		reported = append(reported, text)
	}
	return strings.Join(reported, " ")
}

func eventFixture(t testing.TB, name string) []byte {
	wire, err := os.ReadFile(filepath.Join("testdata", "events", name))
	if err != nil {
		t.Fatal(err)
	}
	return wire
}

func decodeFixtures(t *testing.T, kind inference.Engine, folder, names string) (all []kvcache.Event) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		events, err := NewBatchDecoder(kind).Decode(eventFixture(t, folder+"/"+name+".msgpack"))
		if err != nil {
			t.Fatalf("%s/%s: %v", folder, name, err)
		}
		all = append(all, events...)
	}
	for _, e := range all {
		if e.Type == kvcache.Stored && e.Counted != (kind == inference.VLLM) {
			t.Errorf("%s/%s: Counted is %v", folder, names, e.Counted)
		}
	}
	return all
}

const blockLife = "+ab/4" + twoBlocks + " +b>c/4" + thirdBlock + " -c cleared"

func TestEventsThatVLLMWrote(t *testing.T) {
	const twoPrompts = "+ab/4" + twoBlocks + " +cd/4" + twoBlocks + "(,tenant)"
	for names, want := range map[string]string{
		"life digests":     blockLife + " " + blockLife, // The same letters: a digest gives the same handle.
		"copies":           "+a/4" + oneBlock + " +a/4" + oneBlock + " -a -a",
		"namespaces":       "+a/4" + oneBlock + "(sql,) +b/4" + oneBlock + "(,sql) +c/4" + oneBlock + "(sql,sql) +c>d/4[5 6 7 8](sql,)",
		"media":            "+abc/4" + oneBlock + " +def/4[]",
		"hybrid":           "+abc/4[1 200 40000 151000 5 6 7 8 9 10 11 12] -c inexact",
		"partial":          "+ab/4" + twoBlocks + " inexact",
		"chunks":           twoPrompts + " host+b host-b host+d",
		"described_chunks": twoPrompts + " host+b/8" + twoBlocks + " host-ab host+d/8" + twoBlocks,
	} {
		if got := describeEvents(decodeFixtures(t, inference.VLLM, "vllm", names)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", names, got, want)
		}
	}
}

func TestVLLMsChunksAreMatchedWholeAndUnderTheirSalt(t *testing.T) {
	for _, name := range []string{"chunks", "described_chunks"} {
		events := decodeFixtures(t, inference.VLLM, "vllm", name)
		index := kvcache.NewIndex()
		index.Apply(events)
		below := func(salt string, blocks int) int {
			return index.MatchBelow(kvcache.Keys(nil, kvcache.Root("", salt), events[0].Tokens[:4*blocks], 4), 0).Sum()
		}
		if whole, part, evicted := below("tenant", 2), below("tenant", 1), below("", 2); whole != 2 || part != 0 || evicted != 0 {
			t.Errorf("%s: matched %d blocks of the chunk, %d of its half, and %d of the evicted one", name, whole, part, evicted)
		}
	}
}

func TestEventsThatSGLangWrote(t *testing.T) {
	for names, want := range map[string]string{
		"trunk leaf":  blockLife,
		"salt":        "+a/4" + oneBlock + "(,tenant)",
		"adapter":     "+a/4" + oneBlock + "(sql,)",
		"eagle":       "+ab/4" + twoBlocks + " inexact",
		"media":       "+abc/4" + oneBlock,
		"partial":     "+a/4" + oneBlock + " inexact",
		"tiers":       "+ab/4" + twoBlocks + " host+ab/4" + twoBlocks + " -ab +ab/4" + twoBlocks + " host-ab",
		"small_pages": "+abc/1[1 200 40000]",
	} {
		for _, folder := range []string{"sglang-array", "sglang-map"} {
			if names == "adapter" && folder == "sglang-array" { // That form names no adapter.
				continue
			}
			if got := describeEvents(decodeFixtures(t, inference.SGLang, folder, names)); got != want {
				t.Errorf("%s/%s:\n got %s\nwant %s", folder, names, got, want)
			}
		}
	}
}

func packBatch(t testing.TB, events ...any) []byte {
	wire, err := msgpack.Marshal([]any{1.5, events, nil})
	if err != nil {
		t.Fatal(err)
	}
	return wire
}

// storedWith is a store of two blocks in the map form, with some keys and values changed.
func storedWith(changes ...any) map[string]any {
	event := map[string]any{
		"type": tagStored, "block_hashes": []int{1, 2}, "parent_block_hash": nil, "token_ids": []int{5, 6, 7, 8}, "block_size": 2,
	}
	for change := range slices.Chunk(changes, 2) {
		event[change[0].(string)] = change[1]
	}
	return event
}

func TestBatchRules(t *testing.T) {
	const plain = "+ab/2[5 6 7 8]"
	anything := []any{true, float32(1), 2.5, []byte("b"), strings.Repeat("s", 300), map[string]any{"k": make([]any, 20)}}
	for name, c := range map[string]struct {
		events []any
		want   string
	}{
		"vLLM's array form": {[]any{
			[]any{tagStored, []int{1}, nil, []int{5, 6}, 2, 1, "GPU", "sql", []any{[]any{"sql", "s"}}, 3, "mla_attention", nil, "LOCAL", nil, anything},
			[]any{tagRemoved, []int{1}, "GPU", 0},
			[]any{tagRemoved, []int{1}, "GPU", 3},
			[]any{tagCleared},
		}, "+a/2[5 6](sql,s) -a cleared inexact"},
		"a short array": {[]any{[]any{tagStored, []int{1}, 7, []int{5}, 1}, []any{tagRemoved, []int{1}}}, "+a>b/1[5] -b"},
		"widths of one hash": {[]any{[]any{tagRemoved, []any{
			-2, int8(-2), int16(-2), int32(-2), int64(-2), uint64(math.MaxUint64 - 1), uint8(254), uint16(254), uint32(254), int16(254),
		}}}, "-aaaaaabbbb"},
		"unknown keys":                 {[]any{storedWith("news", anything)}, plain},
		"an offloaded hash":            {[]any{storedWith("medium", "CPU", "block_hashes", []int{2}, "token_ids", nil, "block_size", 0), []any{tagRemoved, []int{2}, "CPU"}}, "host+a host-a"},
		"a described chunk":            {[]any{storedWith(), storedWith("medium", "CPU")}, plain + " host+b/4[5 6 7 8]"},
		"a chunk that is not all text": {[]any{storedWith("medium", "CPU", "token_ids", []int{5, 6, 7, -8})}, "host+a/4[]"},
		"a pool in host memory":        {[]any{storedWith("medium", "CPU", "extra_keys", []any{nil, nil})}, "host+ab/2[5 6 7 8]"},
		"an offloaded window":          {[]any{storedWith(), storedWith("medium", "CPU", "group_idx", 1)}, plain + " inexact"},
		"a disk":                       {[]any{storedWith("medium", "STORAGE"), []any{tagRemoved, []int{2}, "DISK"}}, "storage+a/4[5 6 7 8] storage-a"},
		"LMCache":                      {[]any{storedWith("medium", "cpu", "block_hashes", []int{-1}, "block_size", 4)}, "storage+a/4[5 6 7 8]"},
		"another's memory":             {[]any{storedWith("locality", "REMOTE"), storedWith("medium", "CPU", "ownership", "store")}, "storage+a/4[5 6 7 8] storage+a/4[5 6 7 8]"},
		"tokenless Mamba":              {[]any{map[string]any{"type": tagStored, "kv_cache_spec_kind": "mamba"}}, "inexact"},
		"a second full group":          {[]any{storedWith("group_idx", 1), storedWith("group_idx", 0)}, plain + " inexact"},
		"blocks left out":              {[]any{storedWith("block_hashes", []int{2})}, "inexact"},
		"a nameless adapter":           {[]any{storedWith("lora_id", 1)}, "+ab/2[]"},
		"a late bare key":              {[]any{storedWith("extra_keys", []any{nil, []any{"image"}})}, "+ab/2[5 6]"},
		"too few keys":                 {[]any{storedWith("extra_keys", []any{nil})}, "+ab/2[]"},
		"ids out of range":             {[]any{storedWith("token_ids", []int64{5, 6, 1<<32 + 7, -8})}, "+ab/2[5 6]"},
		"lookahead":                    {[]any{storedWith("lookahead_token_ids", [][]int{{7}, {9}})}, plain + " inexact"},
	} {
		events, err := NewBatchDecoder(inference.VLLM).Decode(packBatch(t, c.events...))
		if got := describeEvents(events); err != nil || got != c.want {
			t.Errorf("%s: %v\n got %s\nwant %s", name, err, got, c.want)
		}
	}
}

func TestUnknownFormsAreNamedErrors(t *testing.T) {
	orphan, whole := storedWith(), packBatch(t, storedWith())
	delete(orphan, "parent_block_hash")
	batches := map[string][]byte{
		"JSON":             []byte(`[1.5, []]`),
		"a new type":       packBatch(t, storedWith("type", "BlockMoved")),
		"a bare number":    packBatch(t, 7),
		"no parent":        packBatch(t, orphan),
		"no hashes":        packBatch(t, map[string]any{"type": tagRemoved, "hashes": []int{1}}),
		"hashes as text":   packBatch(t, storedWith("block_hashes", []string{"a", "b"})),
		"tokens as bytes":  packBatch(t, storedWith("token_ids", []byte{5, 6, 7, 8})),
		"a trailing byte":  append(slices.Clone(whole), 0),
		"a huge claim":     []byte("\x92\x00\x91\x92\xacBlockRemoved\xdd\xff\xff\xff\xff\x01"),
		"bottomless lists": append([]byte{0x92}, bytes.Repeat([]byte{0x91}, 1<<20)...),
	}
	for n := range whole {
		batches[fmt.Sprint("cut at ", n)] = whole[:n]
	}
	for name, batch := range batches {
		if events, err := NewBatchDecoder(inference.VLLM).Decode(batch); !errors.Is(err, ErrUndecodable) || events != nil {
			t.Errorf("%s: got %v, %v", name, events, err)
		}
	}
}

// checkShape fails on an event that the index could not rely on.
func checkShape(t *testing.T, events []kvcache.Event) {
	for _, e := range events {
		if e.Type == kvcache.Stored && (e.BlockSize < 1 || len(e.Tokens)%e.BlockSize != 0 || len(e.Tokens)/e.BlockSize > len(e.Hashes)) {
			t.Fatalf("misshapen: %+v", e)
		}
	}
}

func addEventFixtures(f *testing.F, pattern string) {
	paths, _ := filepath.Glob("testdata/events/*/" + pattern)
	for _, path := range paths {
		f.Add(eventFixture(f, filepath.Join(filepath.Base(filepath.Dir(path)), filepath.Base(path))))
	}
}

func FuzzBatchDecoder(f *testing.F) {
	addEventFixtures(f, "*.msgpack")
	f.Fuzz(func(t *testing.T, batch []byte) {
		events, err := NewBatchDecoder(inference.VLLM).Decode(batch)
		if err != nil && !errors.Is(err, ErrUndecodable) {
			t.Fatal(err)
		}
		checkShape(t, events)
		kvcache.NewIndex().Apply(events)
	})
}

func BenchmarkBatchDecoder(b *testing.B) {
	hashes, tokens := make([]uint64, 512), make([]int, 512*16)
	for i := range tokens {
		tokens[i] = i * 7919 % 100_000
	}
	batch, decoder := packBatch(b, storedWith("block_hashes", hashes, "token_ids", tokens, "block_size", 16)), NewBatchDecoder(inference.VLLM)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := decoder.Decode(batch); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(tokens)), "ns/token")
}
