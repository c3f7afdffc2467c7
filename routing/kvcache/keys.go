// Package kvcache knows what each replica's KV cache holds: exactly, from its
// events, or roughly, from the requests that were sent to it.
package kvcache

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/cespare/xxhash/v2"
)

// Key names a block together with everything before it. It is ours, so no engine's hash settings matter.
type Key = uint64

// Root is where the chain of a prompt's keys starts. Adapters and salts have caches of their own.
func Root(adapter, salt string) Key {
	return link(link(0, xxhash.Sum64String(adapter)), xxhash.Sum64String(salt))
}

// Keys appends the key of each whole block of tokens.
func Keys(keys []Key, parent Key, tokens []uint32, blockSize int) []Key {
	keys = slices.Grow(keys, len(tokens)/blockSize)
	for ; len(tokens) >= blockSize; tokens = tokens[blockSize:] {
		parent = link(parent, hashTokens(tokens[:blockSize]))
		keys = append(keys, parent)
	}
	return keys
}

// hashTokens reads the ids in the machine's byte order: keys never leave the process.
func hashTokens(tokens []uint32) uint64 {
	return xxhash.Sum64(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(tokens))), 4*len(tokens)))
}

// link chains a block's hash to its parent's key. As a step of its own, it lets a block be tried under
// many parents for a few multiplications each. Its top bit keeps a key apart from a table's markers.
func link(parent Key, content uint64) Key {
	const odd = 0x9e3779b97f4a7c15
	h := bits.RotateLeft64(parent*odd, 31) ^ content
	h = (h ^ h>>32) * odd
	return h ^ h>>29 | 1<<63
}

// SharedPrefix returns the length of the start that two chains share, if that is more than known.
// Otherwise it returns known.
func SharedPrefix(a, b []Key, known int) int {
	return searchPrefix(min(len(a), len(b)), known, func(i int) bool { return a[i] == b[i] })
}

// searchPrefix returns how many of n items hold, given that they come first and the first known are counted.
func searchPrefix(n, known int, holds func(int) bool) int {
	if known >= n || !holds(known) {
		return known
	}
	low, high := known+1, n
	for low < high {
		if middle := (low + high) / 2; holds(middle) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}
