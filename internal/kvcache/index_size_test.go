package kvcache

import (
	"testing"
	"unsafe"

	"github.com/warmgate/warmgate/internal/engine"
)

func TestBlockTakesAtMostAHundredBytesAtEverySize(t *testing.T) {
	const peak, floor = 50_000, 1000
	x := NewIndex()
	apply := func(kind engine.EventType, i int) {
		x.Apply([]engine.Event{{Type: kind, BlockSize: 1, Hashes: []uint64{uint64(i)}, Tokens: []uint32{uint32(i)}}})
		size := len(x.blocks.slots)*int(unsafe.Sizeof(block{})) + len(*x.keys.table.Load())*int(unsafe.Sizeof(Key(0)))
		if blocks := x.Stats().Blocks; size > 100*max(blocks, floor) {
			t.Fatalf("%d bytes for %d blocks", size, blocks)
		}
	}
	for i := range peak {
		apply(engine.Stored, i)
	}
	for i := range peak {
		apply(engine.Removed, i)
		apply(engine.Stored, peak+i)
	}
	for i := range peak {
		apply(engine.Removed, peak+i)
	}
}
