package kvcache

// block is what the writer knows under one of the engine's hashes.
type block struct {
	hash     uint64
	key      Key // 0 if it can never be matched
	parent   uint64
	children uint32
	copies   uint16
	flags    uint8
}

const (
	occupied  = 1 << iota
	hasParent // parent is set, and counts this block among its children
	inferred  // the engine never named it; it is believed cached while it has children
)

// cached is false for a block that was evicted before its children.
func (b *block) cached() bool { return b.copies > 0 || b.flags&inferred != 0 }

// blockTable maps hashes to blocks by linear probing. Go's map takes up to half as much again and never shrinks.
// It keeps between 1.25 and 2 slots for each block, so at most 64 bytes.
// A pointer into it is valid until the next put or delete.
type blockTable struct {
	slots []block
	count int
}

func (t *blockTable) slotOf(hash uint64) int {
	i := slotFor(hash, len(t.slots))
	for t.slots[i].flags != 0 && t.slots[i].hash != hash {
		i = nextSlot(i, len(t.slots))
	}
	return i
}

func (t *blockTable) get(hash uint64) *block {
	if t.count == 0 {
		return nil
	}
	if b := &t.slots[t.slotOf(hash)]; b.flags != 0 {
		return b
	}
	return nil
}

// put adds a block whose hash is not there yet.
func (t *blockTable) put(b block) {
	if 5*(t.count+1) > 4*len(t.slots) {
		t.resize()
	}
	b.flags |= occupied
	t.slots[t.slotOf(b.hash)] = b
	t.count++
}

// delete removes a block that is there, and closes the gap behind it.
func (t *blockTable) delete(hash uint64) {
	n := len(t.slots)
	hole := t.slotOf(hash)
	for i := nextSlot(hole, n); t.slots[i].flags != 0; i = nextSlot(i, n) {
		home := slotFor(t.slots[i].hash, n)
		if (i-home+n)%n >= (i-hole+n)%n {
			t.slots[hole], hole = t.slots[i], i
		}
	}
	t.slots[hole] = block{}
	t.count--
	if 2*(t.count+minSlots) < n {
		t.resize()
	}
}

func (t *blockTable) resize() {
	old := t.slots
	t.slots = make([]block, 8*t.count/5+minSlots)
	for _, b := range old {
		if b.flags != 0 {
			t.slots[t.slotOf(b.hash)] = b
		}
	}
}
