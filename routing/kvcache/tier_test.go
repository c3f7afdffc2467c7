package kvcache

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
)

// bare names the chunk that ends with a path's last block, by its hash alone.
func bare(kind EventType, path ...uint32) Event {
	return Event{Type: kind, Hashes: []uint64{engineHash(path)}}
}

func storedIn(kind EventType, from int, path ...uint32) Event {
	e := stored(from, path...)
	e.Type = kind
	return e
}

func wantBelow(t *testing.T, x *Index, keys []Key, onGPU int, want ByTier) {
	t.Helper()
	if got := x.MatchBelow(keys, onGPU); got != want {
		t.Errorf("after %d blocks, the lower tiers add %v, want %v", onGPU, got, want)
	}
}

func TestChunksMatchAsVLLMLoadsThem(t *testing.T) {
	const length = 24
	for _, chunk := range []int{1, 2, 3, 8} {
		random := rand.New(rand.NewPCG(uint64(chunk), 1))
		x, held, loads := indexOf(), naive{}, 0
		for step := range 300 {
			path := make([]uint32, length)
			path[random.IntN(length)] = uint32(random.IntN(2))
			x.Apply([]Event{stored(0, path...)})
			for _, n := range random.Perm(length / chunk) {
				kind, copies := StoredInHost, 1
				if step > 0 && random.IntN(8) == 0 {
					kind, copies = RemovedFromHost, 0
				}
				x.Apply([]Event{bare(kind, path[:(n+1)*chunk]...)})
				held[fmt.Sprint(path[:(n+1)*chunk])] = copies
			}
			x.Apply([]Event{{Type: Removed, Hashes: stored(0, path...).Hashes}})

			onGPU := random.IntN(length)
			end := onGPU / chunk * chunk
			for end < length && held[fmt.Sprint(path[:end+chunk])] > 0 {
				end += chunk
			}
			var want ByTier
			if end-onGPU >= chunk {
				want[Host] = end - onGPU
				loads++
			}
			wantBelow(t, x, keysOf(path...), onGPU, want)
		}
		if loads < 150 || x.Stats().Blocks != 0 {
			t.Errorf("chunks of %d: %d loads, and %d blocks left on the GPU", chunk, loads, x.Stats().Blocks)
		}
	}
}

func TestAChunkIsPlacedWhateverTheOrderOfEvents(t *testing.T) {
	first := []Event{stored(0, 9), bare(StoredInHost, 9)}
	copied, onGPU, evicted := bare(StoredInHost, 1), stored(0, 1), removed(1)
	for name, events := range map[string][]Event{
		"in order":                {onGPU, copied, evicted},
		"after its eviction":      {onGPU, evicted, copied},
		"before the GPU has it":   {copied, onGPU, evicted},
		"announced twice":         {onGPU, copied, copied, bare(RemovedFromHost, 1), copied, evicted},
		"never on the GPU":        {storedIn(StoredInHost, 0, 1)},
		"brought up from storage": {storedIn(StoredInStorage, 0, 1), copied},
	} {
		t.Run(name, func(t *testing.T) {
			x := indexOf(append(first, events...)...)
			wantMatch(t, x, keysOf(1), 0)
			wantBelow(t, x, keysOf(1, 2), 0, ByTier{Host: 1})
			x.Apply([]Event{bare(RemovedFromHost, 1), bare(RemovedFromStorage, 1)})
			wantBelow(t, x, keysOf(1, 2), 0, ByTier{})
		})
	}
}

func TestStorageContinuesWhereTheHostEnds(t *testing.T) {
	x := indexOf(stored(0, 1), storedIn(StoredInHost, 1, 1, 2, 3), storedIn(StoredInStorage, 3, 1, 2, 3, 4), storedIn(StoredInHost, 4, 1, 2, 3, 4, 5))
	wantBelow(t, x, keysOf(1, 2, 3, 4, 5, 6), 1, ByTier{Host: 2, Storage: 2})
	wantBelow(t, x, keysOf(1, 2, 3, 4, 5, 6), 0, ByTier{})
	x.Apply([]Event{{Type: Cleared}})
	wantBelow(t, x, keysOf(1, 2, 3), 1, ByTier{})
}

func TestAStoreWithItsOwnHashesAndLargerChunks(t *testing.T) {
	x := indexOf(stored(0, 9),
		Event{Type: StoredInStorage, Hashes: []uint64{70}, BlockSize: 2 * testBlock, Tokens: spell(1, 2)},
		Event{Type: StoredInStorage, Hashes: []uint64{71}, BlockSize: 2 * testBlock, Tokens: spell(3, 4), Parent: 70, HasParent: true},
		Event{Type: StoredInStorage, Hashes: []uint64{72}, BlockSize: 2 * testBlock, Tokens: spell(5, 6), Parent: 99, HasParent: true})
	wantBelow(t, x, keysOf(1, 2, 3, 4, 5, 6), 0, ByTier{Storage: 4})
	wantBelow(t, x, keysOf(1, 2, 3, 7), 0, ByTier{Storage: 2})
	wantBelow(t, x, keysOf(5, 6), 0, ByTier{})
}

func TestASaltThatOnlyTheGPUToldKeepsAChunkApart(t *testing.T) {
	salted := stored(0, 1)
	salted.Salt = "tenant"
	x := indexOf(salted, storedIn(StoredInHost, 0, 1), removed(1))
	wantBelow(t, x, keysOf(1), 0, ByTier{})
	wantBelow(t, x, Keys(nil, Root("", "tenant"), spell(1), testBlock), 0, ByTier{Host: 1})
}

func TestALongRunEndsAtItsFirstGap(t *testing.T) {
	const n = 6000
	for _, gap := range []int{0, 1, 93, 94, 3000, n - 1, n} {
		tried := 0
		got := leadingRun(n, func(i int) bool {
			tried++
			return i < gap || i > gap+n/maxStrides
		})
		if got != gap || tried > maxStrides+10 {
			t.Errorf("found a run of %d in %d tries, want %d", got, tried, gap)
		}
	}
}

// numbered stores count one-block prompts, whose hashes are their numbers.
func numbered(kind EventType, from, count int) (events []Event) {
	for i := from; i < from+count; i++ {
		events = append(events, Event{Type: kind, Hashes: []uint64{uint64(i)}, BlockSize: testBlock, Tokens: spell(uint32(i))})
	}
	return events
}

func TestATierThatNeverEvictsIsBounded(t *testing.T) {
	const limit, total = 1000, 3 * maxEvicted
	x := indexOf(stored(0, total))
	x.tier(Storage).limit = limit
	var reader sync.WaitGroup
	defer reader.Wait()
	reader.Go(func() {
		for i := range uint32(total) {
			x.MatchBelow(keysOf(i), 0)
			x.TierStats(Storage)
		}
	})
	for i := range total {
		x.Apply(append(numbered(Stored, i, 1), bare(StoredInStorage, total), Event{Type: Removed, Hashes: []uint64{uint64(i)}}))
		x.Apply(numbered(StoredInStorage, i, 1))
	}
	lower := x.lower.Load()
	if chunks, evicted := x.tier(Storage).keys.live, len(lower.evicted[0])+len(lower.evicted[1]); chunks > limit || evicted > 2*maxEvicted {
		t.Errorf("it has %d chunks and %d evictions", chunks, evicted)
	}
	wantBelow(t, x, keysOf(0), 0, ByTier{})
	wantBelow(t, x, keysOf(total-limit/4), 0, ByTier{Storage: 1})
}

func TestCopiesOfFasterCachesAreNotSole(t *testing.T) {
	x := indexOf(numbered(Stored, 0, 1000)...)
	x.Apply(numbered(StoredInHost, 0, 4000))
	x.Apply(numbered(StoredInStorage, 2000, 4000))
	for tier, want := range (ByTier{Host: 3000, Storage: 2000}) {
		stats := x.TierStats(Tier(tier))
		if sole := stats.SoleTokens / testBlock; stats.Tokens != 4000*testBlock || sole < want-300 || sole > want+300 || stats.Evicts {
			t.Errorf("%v: %+v, want about %d sole blocks of 4000", Tier(tier), stats, want)
		}
	}
}

func TestAnIndexWithoutALowerTierKeepsNothingForOne(t *testing.T) {
	x := indexOf(stored(0, 1, 2), removed(1, 2))
	if x.HasLowerTier() || x.TierStats(Host) != (TierStats{}) {
		t.Error("it has a lower tier")
	}
}
