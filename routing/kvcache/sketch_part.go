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

// SketchPart is a range of a SketchTable, serialized for another router. It takes at most 384 KiB.
type SketchPart struct {
	Buckets int // in the whole table
	Entries []byte
}

// Parts returns all that is remembered.
func (t *SketchTable) Parts() iter.Seq[SketchPart] {
	return func(yield func(SketchPart) bool) {
		for first := 0; first < len(t.buckets); first += bucketsPerPart {
			var entries []byte
			now := t.clock.Load()
			for bucket := first; bucket < min(first+bucketsPerPart, len(t.buckets)); bucket++ {
				for i := range ways {
					entry := t.buckets[bucket][i].Load()
					if age := ageOf(entry, now); age < int64(t.capacity) {
						entries = binary.LittleEndian.AppendUint32(entries, uint32(bucket))
						entries = binary.LittleEndian.AppendUint64(entries, entry>>32<<32|uint64(age))
					}
				}
			}
			if entries != nil && !yield(SketchPart{len(t.buckets), entries}) {
				return
			}
		}
	}
}

// Merge adds a part of a table of the same size, and ignores any other.
func (t *SketchTable) Merge(part SketchPart) {
	if part.Buckets != len(t.buckets) || len(part.Entries)%entrySize != 0 {
		return
	}
	now := t.clock.Load()
	for entry := range slices.Chunk(part.Entries, entrySize) {
		bucket, tagAndAge := int(binary.LittleEndian.Uint32(entry)), binary.LittleEndian.Uint64(entry[4:])
		tag, age := tagOf(tagAndAge), uint32(tagAndAge)
		if bucket >= len(t.buckets) || age >= t.capacity {
			continue
		}
		if slot, _ := t.slotIn(bucket, tag, now); ageOf(slot.Load(), now) > int64(age) {
			slot.Store(tag<<32 | uint64(now-age))
		}
	}
}
