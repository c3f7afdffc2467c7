package kvcache

// maxChunks bounds each tier, which takes up to 80 bytes for a chunk. Storage that announces no evictions is sure to reach it.
var maxChunks = ByTier{Host: 1 << 22, Storage: 1 << 19}

const (
	// maxEvicted is how many of the GPU's latest evictions are remembered, at least.
	maxEvicted = 1 << 13
	// chunkEvidence is how many stores without tokens the size of a chunk is learnt from.
	chunkEvidence = 64
	// soleSample is how many of a tier's chunks are looked for in the faster caches.
	soleSample = 256
)

// lowerTiers is the part of an Index that mirrors what lies below the GPU.
type lowerTiers struct {
	tiers [tiers]tier
	// evicted has the keys of the blocks that lately left the GPU, by hash, in two generations. vLLM announces a
	// copy when it is complete, which may be after the eviction that it was made for.
	evicted [2]map[uint64]Key
	changes int // to the GPU's blocks, since the tiers were last sampled
}

// tierWriter is the part of a tier that only the index's writing goroutine touches.
type tierWriter struct {
	chunks   map[uint64]chunk // by the engine's hash
	limit    int
	stores   uint64
	changes  int // since it was last sampled
	evidence int
}

type chunk struct {
	key   Key    // 0 while it is unknown, or if it can never be matched
	store uint64 // the number of its latest store
}

// tier returns a tier that an event has named.
func (x *Index) tier(t Tier) *tier {
	if x.lower.Load() == nil {
		lower := &lowerTiers{evicted: [2]map[uint64]Key{{}, {}}}
		for t := range tiers {
			lower.tiers[t].keys.clear()
			lower.tiers[t].tierWriter = tierWriter{chunks: map[uint64]chunk{}, limit: maxChunks[t]}
		}
		x.lower.Store(lower)
	}
	return &x.lower.Load().tiers[t]
}

func (x *Index) storeBelow(t Tier, e *Event) {
	tier, blockSize := x.tier(t), x.BlockSize()
	described := blockSize > 0 && e.BlockSize > 0 && e.BlockSize%blockSize == 0
	chunkBlocks := 0
	x.scratch = x.scratch[:0]
	if described {
		chunkBlocks = e.BlockSize / blockSize
		tier.divideChunk(chunkBlocks)
		parent := Root(e.Adapter, e.Salt)
		if e.HasParent {
			parent, _ = x.keyOf(e.Parent)
		}
		if parent != 0 {
			x.scratch = Keys(x.scratch, parent, e.Tokens, blockSize)
		}
	}
	for i, hash := range e.Hashes {
		// The hash comes first, since vLLM's offloading leaves salts and media out even where it gives tokens.
		key, known := x.keyOf(hash)
		if end := (i + 1) * chunkBlocks; !known && described && end <= len(x.scratch) {
			key = x.scratch[end-1]
		}
		tier.add(hash, key)
		if !described {
			x.learnChunk(tier, hash)
		}
	}
}

// keyOf returns the key of the block that the engine knows by that hash, in whichever tier.
func (x *Index) keyOf(hash uint64) (key Key, known bool) {
	if b := x.blocks.get(hash); b != nil {
		return b.key, true
	}
	lower := x.lower.Load()
	for _, generation := range lower.evicted {
		if key, ok := generation[hash]; ok {
			return key, true
		}
	}
	for t := range tiers {
		if key := lower.tiers[t].chunks[hash].key; key != 0 {
			return key, true
		}
	}
	return 0, false
}

// learnChunk takes the hash of a chunk's last block. No event need state a chunk's size, but it divides each such block's place in its prompt.
func (x *Index) learnChunk(tier *tier, hash uint64) {
	b := x.blocks.get(hash)
	if b == nil || tier.evidence == chunkEvidence || tier.chunkBlocks.Load() == 1 {
		return
	}
	place := 1
	for ; b.flags&hasParent != 0; b = x.blocks.get(b.parent) {
		place++
	}
	tier.evidence++
	tier.divideChunk(place)
}

// divideChunk makes the size of a chunk the greatest that also divides that many blocks.
func (t *tier) divideChunk(blocks int) {
	size := int(t.chunkBlocks.Load())
	for blocks > 0 {
		size, blocks = blocks, size%blocks
	}
	t.chunkBlocks.Store(int64(size))
}

// add stores a chunk once, however often it is announced.
func (t *tier) add(hash uint64, key Key) {
	if len(t.chunks) >= t.limit {
		t.forgetOldest()
	}
	t.stores++
	t.changes++
	t.chunks[hash] = chunk{t.chunks[hash].key, t.stores}
	t.identify(hash, key)
}

// identify gives a chunk its key, if the tier has it and knew only its hash.
func (t *tier) identify(hash uint64, key Key) {
	if c, ok := t.chunks[hash]; ok && c.key == 0 && key != 0 {
		t.chunks[hash] = chunk{key, c.store}
		t.keys.add(key)
	}
}

func (t *tier) remove(hashes []uint64) {
	t.evicts.Store(true)
	for _, hash := range hashes {
		t.forget(hash)
	}
}

func (t *tier) forget(hash uint64) {
	if key := t.chunks[hash].key; key != 0 {
		t.keys.remove(key)
	}
	delete(t.chunks, hash)
	t.changes++
}

// forgetOldest frees at least a quarter of the tier.
func (t *tier) forgetOldest() {
	kept := uint64(t.limit - t.limit/4)
	for hash, c := range t.chunks {
		if t.stores-c.store >= kept {
			t.forget(hash)
		}
	}
}

// identify takes a block that the GPU has stored.
func (l *lowerTiers) identify(hash uint64, key Key) {
	l.changes++
	for t := range tiers {
		l.tiers[t].identify(hash, key)
	}
}

func (l *lowerTiers) noteEvicted(hash uint64, key Key) {
	l.changes++
	if len(l.evicted[0]) == maxEvicted {
		clear(l.evicted[1])
		l.evicted[0], l.evicted[1] = l.evicted[1], l.evicted[0]
	}
	l.evicted[0][hash] = key
}

// count brings the tiers' figures up to date after a batch of events.
func (l *lowerTiers) count(x *Index) {
	for t := range tiers {
		tier := &l.tiers[t]
		tier.size.Store(int64(len(tier.chunks)))
		tier.changes += l.changes
		// Sampling waits until a sixty-fourth of the tier may have changed, so that it costs little for each event.
		if 64*tier.changes > len(tier.chunks) {
			tier.changes = 0
			tier.sole.Store(int64(tier.countSole(func(key Key) bool { return x.Holds(key) || l.holds(key, t) })))
		}
	}
	l.changes = 0
}

// countSole estimates the chunks that are not held elsewhere. Keys are spread evenly over their table, so its first are a fair sample.
func (t *tier) countSole(heldElsewhere func(Key) bool) int {
	table := *t.keys.table.Load()
	sampled, shared := 0, 0
	for i := 0; i < len(table) && sampled < soleSample; i++ {
		if key := table[i].Load(); key > deadSlot {
			sampled++
			if heldElsewhere(key) {
				shared++
			}
		}
	}
	return len(t.chunks) - shared*t.keys.live/max(sampled, 1)
}
