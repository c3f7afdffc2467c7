package kvcache

import (
	"encoding/binary"
	"iter"
	"slices"
)

const (
	entrySize      = 12 // a bucket, a tag and an age
	bucketsPerPart = 4096
)

// PlacementsPart is some of a memory, for another router's. It takes at most 384 KiB.
type PlacementsPart struct {
	Buckets int // in the whole memory
	Entries []byte
}

// Parts returns all that is remembered.
func (p *Placements) Parts() iter.Seq[PlacementsPart] {
	return func(yield func(PlacementsPart) bool) {
		for first := 0; first < len(p.buckets); first += bucketsPerPart {
			var entries []byte
			now := p.clock.Load()
			for bucket := first; bucket < min(first+bucketsPerPart, len(p.buckets)); bucket++ {
				for i := range ways {
					entry := p.buckets[bucket][i].Load()
					if age := ageOf(entry, now); age < int64(p.capacity) {
						entries = binary.LittleEndian.AppendUint32(entries, uint32(bucket))
						entries = binary.LittleEndian.AppendUint64(entries, entry>>32<<32|uint64(age))
					}
				}
			}
			if entries != nil && !yield(PlacementsPart{len(p.buckets), entries}) {
				return
			}
		}
	}
}

// Merge adds a part of a memory of the same size, and ignores any other.
func (p *Placements) Merge(part PlacementsPart) {
	if part.Buckets != len(p.buckets) || len(part.Entries)%entrySize != 0 {
		return
	}
	now := p.clock.Load()
	for entry := range slices.Chunk(part.Entries, entrySize) {
		bucket, tagAndAge := int(binary.LittleEndian.Uint32(entry)), binary.LittleEndian.Uint64(entry[4:])
		tag, age := tagOf(tagAndAge), uint32(tagAndAge)
		if bucket >= len(p.buckets) || age >= p.capacity {
			continue
		}
		if slot, _ := p.slotIn(bucket, tag, now); ageOf(slot.Load(), now) > int64(age) {
			slot.Store(tag<<32 | uint64(now-age))
		}
	}
}
