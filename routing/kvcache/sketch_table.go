package kvcache

import (
	"math"
	"sync/atomic"
)

// ways is how many slots a chunk may take: one cache line.
const ways = 8

// SketchTable guesses what a replica caches from the sketches of the prompts that were sent to it. Like the
// replica, it forgets a chunk once a cache's worth of new ones has come since its last use.
// Its size is fixed, it is safe for concurrent use, and a race costs at most one entry.
type SketchTable struct {
	// Each slot is half of a chunk's hash and the clock at its last use.
	buckets  [][ways]atomic.Uint64
	clock    atomic.Uint32 // new chunks so far
	capacity uint32
}

// NewSketchTable returns a table of up to capacity chunks, which takes 16 bytes for each.
func NewSketchTable(capacity int) *SketchTable {
	return &SketchTable{buckets: make([][ways]atomic.Uint64, 2*capacity/ways+1), capacity: uint32(capacity)}
}

func tagOf(chunk uint64) uint64 { return chunk>>32 | 1 }

// ageOf is the number of new chunks since an entry's last use.
func ageOf(entry uint64, now uint32) int64 {
	if entry == 0 {
		return math.MaxInt64
	}
	return int64(max(int32(now-uint32(entry)), 0)) // Another request may be ahead of now.
}

// slot returns the chunk's slot if it is remembered, or else the one to take for it.
func (t *SketchTable) slot(chunk uint64, now uint32) (slot *atomic.Uint64, remembered bool) {
	return t.slotIn(slotFor(chunk, len(t.buckets)), tagOf(chunk), now)
}

func (t *SketchTable) slotIn(number int, tag uint64, now uint32) (slot *atomic.Uint64, remembered bool) {
	bucket, oldest := &t.buckets[number], int64(-1)
	for i := range bucket {
		entry := bucket[i].Load()
		age := ageOf(entry, now)
		if entry>>32 == tag {
			return &bucket[i], age < int64(t.capacity)
		}
		if age > oldest {
			slot, oldest = &bucket[i], age
		}
	}
	return slot, false
}

// Match returns how many leading chunks of a chain are remembered.
func (t *SketchTable) Match(chain []uint64) int {
	now := t.clock.Load()
	return searchPrefix(len(chain), 0, func(i int) bool {
		_, remembered := t.slot(chain[i], now)
		return remembered
	})
}

// Remember notes that a chain was sent. Its end is forgotten before its start.
func (t *SketchTable) Remember(chain []uint64) {
	chain = chain[:min(len(chain), int(t.capacity))]
	known := t.Match(chain)
	now := t.clock.Add(uint32(len(chain) - known))
	for i, chunk := range chain {
		slot, _ := t.slot(chunk, now)
		slot.Store(tagOf(chunk)<<32 | uint64(now-uint32(max(i-known, 0))))
	}
}
