package kvcache

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
)

const testBlock = 16

// spell writes each block with one number.
func spell(blocks ...uint32) []uint32 {
	var tokens []uint32
	for _, b := range blocks {
		tokens = append(tokens, slices.Repeat([]uint32{b}, testBlock)...)
	}
	return tokens
}

func keysOf(blocks ...uint32) []Key { return Keys(nil, Root("", ""), spell(blocks...), testBlock) }

// engineHash is the made-up engine's own name for the last block of a path.
func engineHash(path []uint32) uint64 { return xxhash.Sum64String(fmt.Sprint(path)) }

// stored announces the blocks of path from the given one on.
func stored(from int, path ...uint32) Event {
	e := Event{Type: Stored, BlockSize: testBlock, Tokens: spell(path[from:]...), Counted: true}
	if from > 0 {
		e.Parent, e.HasParent = engineHash(path[:from]), true
	}
	for i := from; i < len(path); i++ {
		e.Hashes = append(e.Hashes, engineHash(path[:i+1]))
	}
	return e
}

func removed(path ...uint32) Event {
	return Event{Type: Removed, Hashes: []uint64{engineHash(path)}}
}

func indexOf(events ...Event) *Index {
	x := NewIndex()
	x.Reset(true)
	x.Apply(events)
	return x
}

func wantMatch(t *testing.T, x *Index, keys []Key, want int) {
	t.Helper()
	if got := x.Match(keys); got != want {
		t.Errorf("matched %d blocks, want %d", got, want)
	}
}

// naive counts the copies of each path.
type naive map[string]int

func (n naive) match(path []uint32) (blocks int) {
	for blocks < len(path) && n[fmt.Sprint(path[:blocks+1])] > 0 {
		blocks++
	}
	return blocks
}

func randomPath(random *rand.Rand) []uint32 {
	path := make([]uint32, 1+random.IntN(7))
	for i := range path {
		path[i] = random.Uint32N(2)
	}
	return path
}

func TestIndexEqualsANaiveModel(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		x, model := indexOf(), naive{}
		for step := range 1500 {
			path := randomPath(random)
			switch roll := random.IntN(500); {
			case roll == 0:
				x.Apply([]Event{{Type: Cleared}})
				clear(model)
			case roll < 40+int(seed)*8: // Stores may repeat blocks, as concurrent requests do.
				from := random.IntN(min(model.match(path)+1, len(path)))
				x.Apply([]Event{stored(from, path...)})
				for i := from; i < len(path); i++ {
					model[fmt.Sprint(path[:i+1])]++
				}
			default: // In any order, parents before children too.
				x.Apply([]Event{removed(path...)})
				model[fmt.Sprint(path)]--
				if model[fmt.Sprint(path)] <= 0 {
					delete(model, fmt.Sprint(path))
				}
			}
			query := randomPath(random)
			if got, want := x.Match(keysOf(query...)), model.match(query); got != want || x.Stats().Blocks != len(model) {
				t.Fatalf("seed %d, step %d: %v matched %d, want %d; %d blocks, want %d", seed, step, query, got, want, x.Stats().Blocks, len(model))
			}
		}
	}
}

// An engine that evicts leaves only is followed from some moment on. It must never be credited with what it lacks.
func TestLateJoinerHasNoFalseHitsAndLearnsWhatItSends(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		x, model, adoptions := NewIndex(), naive{}, 0
		for step := range 1000 {
			path, joined := randomPath(random), step >= 100
			for i := 1; i < len(path); i++ {
				path[i] += 2 * path[i-1] // Text seldom repeats under another prefix.
			}
			path[0] += 1000
			for i := range path {
				path[i] += uint32(i) << 16
			}
			var event Event
			cached := model.match(path)
			switch {
			case cached < len(path):
				event = stored(cached, path...)
				for i := cached; i < len(path); i++ {
					model[fmt.Sprint(path[:i+1])] = 1
				}
			case !model.hasChild(path):
				event = removed(path...)
				delete(model, fmt.Sprint(path))
			}
			if !joined {
				continue
			}
			if event.HasParent && x.blocks.get(event.Parent) == nil {
				adoptions++
			}
			x.Expect(keysOf(path...), time.Now())
			x.Apply([]Event{event})
			if got, truth := x.Match(keysOf(path...)), model.match(path); got > truth || event.Type == Stored && got != truth {
				t.Fatalf("seed %d, step %d: %v matched %d of a true %d", seed, step, path, got, truth)
			}
		}
		if adoptions == 0 {
			t.Errorf("seed %d never met an unknown parent", seed)
		}
	}
}

func (n naive) hasChild(path []uint32) bool {
	prefix := strings.TrimSuffix(fmt.Sprint(path), "]") + " "
	for other := range n {
		if strings.HasPrefix(other, prefix) {
			return true
		}
	}
	return false
}

func TestAdoption(t *testing.T) {
	x := NewIndex()
	x.Apply([]Event{stored(2, 1, 2, 3)})
	wantMatch(t, x, keysOf(1, 2, 3), 0)

	x.Expect(keysOf(1, 2, 4), time.Now())
	x.Expect(keysOf(7, 8, 4), time.Now())
	x.Expect(keysOf(1, 2, 6), time.Now().Add(-time.Hour))
	x.Apply([]Event{stored(2, 1, 2, 4), stored(2, 1, 2, 6)})
	if stats := x.Stats(); stats.Blocks != 0 || stats.History != Degraded {
		t.Errorf("a place in doubt, or a stale request, was taken: %+v", stats)
	}

	x.Expect(keysOf(1, 2, 5), time.Now())
	x.Apply([]Event{stored(2, 1, 2, 5, 9)}) // It runs on into generated text.
	wantMatch(t, x, keysOf(1, 2, 5, 9), 4)
	if got := x.Stats().History; got != Recovered {
		t.Errorf("history is %s", got)
	}
	x.Apply([]Event{removed(1, 2, 5, 9), removed(1, 2, 5), removed(1, 2)})
	wantMatch(t, x, keysOf(1), 0) // Its eviction would pass unseen.
	if x.blocks.count != 0 {
		t.Errorf("%d blocks are left", x.blocks.count)
	}
}

func TestAdaptersSaltsAndMediaKeepBlocksApart(t *testing.T) {
	adapter, salted, media := stored(0, 1), stored(0, 2), stored(0, 3, 4)
	adapter.Adapter, salted.Salt, media.Tokens = "sql", "sql", spell(3)
	x := indexOf(adapter, salted, media, stored(2, 3, 4, 5))
	wantMatch(t, x, keysOf(1), 0)
	wantMatch(t, x, Keys(nil, Root("sql", ""), spell(1), testBlock), 1)
	wantMatch(t, x, Keys(nil, Root("sql", ""), spell(2), testBlock), 0)
	wantMatch(t, x, Keys(nil, Root("", "sql"), spell(2), testBlock), 1)
	wantMatch(t, x, keysOf(3, 4, 5), 1)
	if got := x.Stats().History; got != Complete {
		t.Errorf("what follows media made the history %s", got)
	}
}

func TestUncountedStoresNeedOneRemoval(t *testing.T) {
	e := stored(0, 1)
	e.Counted = false
	wantMatch(t, indexOf(e, e, removed(1)), keysOf(1), 0)
}

func TestSeveralHashesMayShareAKey(t *testing.T) {
	twin := stored(0, 1)
	twin.Hashes[0]++
	wantMatch(t, indexOf(stored(0, 1), twin, removed(1)), keysOf(1), 1)
}

func TestCachedTokensLeaveTheLastToken(t *testing.T) {
	for prompt, want := range map[int]int{0: 0, 32: 16, 33: 32, 100: 32} {
		if got := CachedTokens(2, 16, prompt); got != want {
			t.Errorf("%d tokens: %d cached, want %d", prompt, got, want)
		}
	}
}

func TestReadersNeverMissAStandingBlock(t *testing.T) {
	x := indexOf(stored(0, 1, 2, 3))
	var done atomic.Bool
	var reader sync.WaitGroup
	reader.Go(func() {
		for keys := keysOf(1, 2, 3, 4); !done.Load() && !t.Failed(); {
			wantMatch(t, x, keys, 3)
		}
	})
	for round := range uint32(5) {
		for i := range uint32(2000) {
			x.Apply([]Event{stored(1, 1, 10+round, i)})
		}
		for i := range uint32(2000) {
			x.Apply([]Event{removed(1, 10+round), removed(1, 10+round, i)})
		}
	}
	done.Store(true)
	reader.Wait()
}

func TestMillionPrefixesStoredAndEvictedLeaveNoHeap(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const n = 1_000_000
	x, start := indexOf(), heap()
	e := []Event{{Type: Stored, BlockSize: 1, Hashes: []uint64{0}, Tokens: []uint32{0}}}
	for i := uint64(1); i <= n; i++ { // A binary tree.
		e[0].Hashes[0], e[0].Tokens[0], e[0].Parent, e[0].HasParent = i, uint32(i), i/2, i > 1
		x.Apply(e)
	}
	if x.Stats().Blocks != n {
		t.Fatalf("%d blocks", x.Stats().Blocks)
	}
	e[0].Type = Removed
	for i := uint64(1); i <= n; i++ { // Parents first: the hard order.
		e[0].Hashes[0] = i
		x.Apply(e)
	}
	if grown := heap() - start; grown > 1<<20 || x.holes.Load() != 0 {
		t.Errorf("the heap is %d bytes larger, with %d holes", grown, x.holes.Load())
	}
}

func TestSketchTableForgetLikeACache(t *testing.T) {
	chain := func(first uint32, n int) []uint64 {
		return Keys(nil, Root("", ""), slices.Repeat([]uint32{first}, n), 1)
	}
	p := NewSketchTable(1000)
	p.Remember(chain(1, 100))
	p.Remember(chain(2, 100))
	for i := range uint32(17) {
		p.Remember(chain(10+i, 50))
		p.Remember(chain(2, 100)) // In use, so it stays.
	}
	// Full buckets may lose a chunk a little early, never late.
	if got := p.Match(chain(1, 100)); got == 0 || got > 50 {
		t.Errorf("a chain that is half pushed out matched %d chunks", got)
	}
	for name, c := range map[string]struct{ got, want int }{
		"unseen":           {p.Match(chain(3, 100)), 0},
		"extended":         {p.Match(chain(2, 150)), 100},
		"shared":           {SharedPrefix(chain(1, 5), chain(1, 9), 2), 5},
		"shared, but less": {SharedPrefix(chain(1, 5), chain(2, 9), 2), 2},
	} {
		if c.got != c.want {
			t.Errorf("%s: %d chunks, want %d", name, c.got, c.want)
		}
	}
}
