package kvcache

import (
	"testing"
	"unsafe"
)

func TestBlockTakesAtMostAHundredBytesAtEverySize(t *testing.T) {
	const peak, floor = 50_000, 1000
	x := NewIndex()
	apply := func(kind EventType, i int) {
		x.Apply([]Event{{Type: kind, BlockSize: 1, Hashes: []uint64{uint64(i)}, Tokens: []uint32{uint32(i)}}})
		size := len(x.blocks.slots)*int(unsafe.Sizeof(block{})) + len(*x.keys.table.Load())*int(unsafe.Sizeof(Key(0)))
		if blocks := x.Stats().Blocks; size > 100*max(blocks, floor) {
			t.Fatalf("%d bytes for %d blocks", size, blocks)
		}
	}
	for i := range peak {
		apply(Stored, i)
	}
	for i := range peak {
		apply(Removed, i)
		apply(Stored, peak+i)
	}
	for i := range peak {
		apply(Removed, peak+i)
	}
}
