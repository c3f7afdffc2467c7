package kvcache

import "sync/atomic"

// Tier is a cache below the GPU's, from which an engine loads blocks instead of computing them.
type Tier int

// The tiers, fastest first.
const (
	// Host is the engine's own host memory: vLLM's CPU offloading, or SGLang's HiCache.
	Host Tier = iota
	// Storage is all that lies below it or outside the engine. Much of that announces no evictions.
	Storage
	tiers
)

func (t Tier) String() string { return [tiers]string{"host", "storage"}[t] }

// ByTier has a number for each tier.
type ByTier [tiers]int

// Sum adds the numbers up.
func (n ByTier) Sum() int { return n[Host] + n[Storage] }

// maxStrides bounds the chunks that a match tries before it bisects.
const maxStrides = 64

// tier mirrors one lower tier. It has the key of each chunk's last block.
type tier struct {
	keys        keySet
	chunkBlocks atomic.Int64 // 0 until it is known
	// size counts its chunks, and sole those of them that no faster cache has.
	size, sole atomic.Int64
	evicts     atomic.Bool // the engine has announced an eviction

	tierWriter
}

// MatchBelow returns the blocks that each lower tier adds to a prompt, of which the first onGPU need no loading.
func (x *Index) MatchBelow(keys []Key, onGPU int) (blocks ByTier) {
	lower := x.lower.Load()
	if lower == nil {
		return blocks
	}
	end, least := onGPU, 0
	for t := range tiers {
		chunk := int(lower.tiers[t].chunkBlocks.Load())
		if chunk == 0 {
			continue
		}
		first := end / chunk
		run := leadingRun(len(keys)/chunk-first, func(i int) bool { return lower.holds(keys[(first+i+1)*chunk-1], t+1) })
		if run > 0 {
			blocks[t] = (first+run)*chunk - end
			end += blocks[t]
			least = chunk // vLLM loads nothing that is shorter than a chunk.
		}
	}
	if end-onGPU < least {
		return ByTier{}
	}
	return blocks
}

// holds reports whether a tier above that one has the chunk that ends with key.
func (l *lowerTiers) holds(key Key, above Tier) bool {
	for t := range above {
		if l.tiers[t].keys.holds(key) {
			return true
		}
	}
	return false
}

// leadingRun returns how many of n items hold before the first that does not. A tier may evict from the middle of a
// prompt, so bisection alone will not do. To bound its time, it may overlook a gap of under 1/maxStrides of the items.
func leadingRun(n int, holds func(int) bool) int {
	stride, known := n/maxStrides+1, 0
	for next := 0; next < n; next += stride {
		if !holds(next) {
			return searchPrefix(next, known, holds)
		}
		known = next + 1
	}
	return searchPrefix(n, known, holds)
}

// TierStats describes a lower tier.
type TierStats struct {
	// Tokens is what it holds, and SoleTokens about how much of that no faster cache has.
	Tokens, SoleTokens int
	// Evicts says that it has announced an eviction, and so has been full.
	Evicts bool
}

// HasLowerTier reports whether the engine's events have shown one.
func (x *Index) HasLowerTier() bool { return x.lower.Load() != nil }

// TierStats returns zeros for a tier that the engine lacks.
func (x *Index) TierStats(t Tier) TierStats {
	lower := x.lower.Load()
	if lower == nil {
		return TierStats{}
	}
	tier := &lower.tiers[t]
	chunkTokens := int(tier.chunkBlocks.Load()) * x.BlockSize()
	return TierStats{Tokens: int(tier.size.Load()) * chunkTokens, SoleTokens: int(tier.sole.Load()) * chunkTokens, Evicts: tier.evicts.Load()}
}
