package kvcache

import (
	"sync/atomic"
)

// History says how much of an engine's cache an index knows.
type History string

// The histories.
const (
	// Complete: every event since the cache was empty.
	Complete History = "complete"
	// Degraded: some events were missed, and the engine holds blocks that the index does not know.
	Degraded History = "degraded"
	// Recovered: some were missed, but requests have since shown where the engine's new blocks belong.
	Recovered History = "recovered"
)

// Index mirrors the cache of one engine rank. One goroutine writes it, with Apply and Reset.
// All other methods may be called from any, and never wait for that one.
type Index struct {
	keys keySet
	// holes counts the blocks evicted before their children. With none, every cached block's
	// prefix is cached too, and a match can be found by bisection.
	holes atomic.Int64
	// lastMatch is a guess at the next: most replicas hold just the prefix that all requests share.
	lastMatch atomic.Int64

	blockSize       atomic.Int64
	history         atomic.Value
	inexact         atomic.Bool
	size            atomic.Int64
	stored, removed atomic.Int64

	lower atomic.Pointer[lowerTiers] // nil until an event shows a lower tier
	costs loadCosts

	recent recentRequests
	writer
}

// Stats describes the part of an index that mirrors the GPU.
type Stats struct {
	Blocks    int
	BlockSize int // 0 until the first block is stored
	History   History
	// Inexact says that the engine's hits may rightly differ from a match.
	Inexact bool
	// Stored and Removed count blocks in all events so far.
	Stored, Removed int64
}

// NewIndex returns an empty index that has yet to learn whether its engine is empty too.
func NewIndex() *Index {
	x := &Index{}
	x.Reset(false)
	return x
}

// BlockSize is the engine's, in tokens, or 0 until its first block is stored.
func (x *Index) BlockSize() int { return int(x.blockSize.Load()) }

// Stats returns the index's figures.
func (x *Index) Stats() Stats {
	return Stats{
		Blocks: int(x.size.Load()), BlockSize: x.BlockSize(), History: x.history.Load().(History),
		Inexact: x.inexact.Load(), Stored: x.stored.Load(), Removed: x.removed.Load(),
	}
}

// Holds reports whether a block is on the GPU, whatever has become of those before it.
func (x *Index) Holds(key Key) bool { return x.keys.holds(key) }

// Match returns how many of a prompt's leading blocks are on the GPU.
func (x *Index) Match(keys []Key) int {
	table := *x.keys.table.Load()
	holds := func(i int) bool { return table.find(keys[i]) >= 0 }
	var matched int
	guess := min(int(x.lastMatch.Load()), len(keys))
	switch {
	case x.holes.Load() > 0:
		for matched < len(keys) && holds(matched) {
			matched++
		}
	case guess == 0 || holds(guess-1):
		matched = searchPrefix(len(keys), guess, holds)
	default:
		matched = searchPrefix(guess-1, 0, holds)
	}
	if matched != guess {
		x.lastMatch.Store(int64(matched))
	}
	return matched
}

// CachedTokens is what an engine reports for a prompt with that many blocks cached:
// it always computes the last token, and so the whole of that token's block.
func CachedTokens(blocks, blockSize, promptTokens int) int {
	return blockSize * min(blocks, max(promptTokens-1, 0)/blockSize)
}
