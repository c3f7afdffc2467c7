package tokenizer

import (
	"math/bits"
	"sync/atomic"
)

const (
	wordCacheBits = 15 // 2 MiB
	maxCachedWord = 23
	maxCachedIDs  = 8
)

// A wordCache holds the ids of short words. Each word hashes to one slot, and evicts the word that was there.
// Readers write nothing, so any number of cores can share the cache.
type wordCache struct {
	slots *[1 << wordCacheBits]wordSlot
}

func newWordCache() wordCache {
	return wordCache{new([1 << wordCacheBits]wordSlot)}
}

// A wordKey is a word itself, and its length in the last byte.
type wordKey struct{ a, b, c uint64 }

func keyOf(word string) wordKey {
	length := uint64(len(word)) << 56
	switch {
	case len(word) <= 8:
		return wordKey{pack(word), 0, length}
	case len(word) <= 16:
		return wordKey{pack(word[:8]), pack(word[8:]), length}
	default:
		return wordKey{pack(word[:8]), pack(word[8:16]), pack(word[16:]) | length}
	}
}

// pack reads one to eight bytes as a little-endian number, by overlapping loads in place of a loop.
func pack(s string) uint64 {
	n := uint(len(s))
	if n < 4 {
		return uint64(s[0]) | uint64(s[n/2])<<(n/2*8) | uint64(s[n-1])<<((n-1)*8)
	}
	return uint64(pack4(s)) | uint64(pack4(s[n-4:]))<<((n-4)*8)
}

func pack4(s string) uint32 {
	_ = s[3]
	return uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24
}

func (c wordCache) slot(k wordKey) *wordSlot {
	return &c.slots[mixBits(k.a^bits.RotateLeft64(k.b, 21)^bits.RotateLeft64(k.c, 42))>>(64-wordCacheBits)]
}

// mixBits hashes a key so that its high bits depend on all the others.
func mixBits(key uint64) uint64 {
	return (key ^ key>>32) * 0x9e3779b97f4a7c15
}

// A wordSlot fills one cache line. It is guarded by a sequence lock: version is odd during a write, and
// a reader that sees it change discards what it read.
type wordSlot struct {
	version atomic.Uint32
	count   atomic.Uint32
	a, b, c atomic.Uint64
	ids     [maxCachedIDs]atomic.Uint32
}

// load appends the ids of the word, or nothing if the slot does not hold it.
func (s *wordSlot) load(ids []uint32, k wordKey) []uint32 {
	version := s.version.Load()
	if version%2 == 1 || s.a.Load() != k.a || s.b.Load() != k.b || s.c.Load() != k.c {
		return ids
	}
	start := len(ids)
	for i := range s.count.Load() {
		ids = append(ids, s.ids[i].Load())
	}
	if s.version.Load() != version {
		return ids[:start]
	}
	return ids
}

// store gives up, rather than wait, if another writer has the slot.
func (s *wordSlot) store(k wordKey, ids []uint32) {
	version := s.version.Load()
	if len(ids) > maxCachedIDs || version%2 == 1 || !s.version.CompareAndSwap(version, version+1) {
		return
	}
	s.a.Store(k.a)
	s.b.Store(k.b)
	s.c.Store(k.c)
	s.count.Store(uint32(len(ids)))
	for i, id := range ids {
		s.ids[i].Store(id)
	}
	s.version.Store(version + 2)
}
