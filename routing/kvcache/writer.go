package kvcache

import (
	"math"
	"slices"
)

// maxBlocks bounds one index, at some 1.2 GB. Only an engine that never reports evictions reaches it.
const maxBlocks = 1 << 24

// writer is the part of an Index that only its writing goroutine touches.
type writer struct {
	blocks  blockTable
	scratch []Key
	placed  int // stores in a row whose parent was known
}

// Reset empties the index. Complete says that the engine's cache is empty too.
func (x *Index) Reset(complete bool) {
	x.keys.clear()
	x.lower.Store(nil)
	x.writer = writer{}
	x.holes.Store(0)
	x.size.Store(0)
	if complete {
		x.history.Store(Complete)
		x.recent.forget()
	} else {
		x.history.Store(Degraded)
	}
}

// Apply takes an engine's events, in order.
func (x *Index) Apply(events []Event) {
	for i := range events {
		switch e := &events[i]; e.Type {
		case Stored:
			x.store(e)
			x.stored.Add(int64(len(e.Hashes)))
		case Removed:
			// Children first, so that no passing hole slows the readers.
			for _, hash := range slices.Backward(e.Hashes) {
				x.remove(hash)
			}
			x.removed.Add(int64(len(e.Hashes)))
		case Cleared:
			// vLLM may keep its lower tiers, but does not say whether it has.
			x.Reset(true)
		case Inexact:
			x.inexact.Store(true)
		case StoredInHost:
			x.storeBelow(Host, e)
		case StoredInStorage:
			x.storeBelow(Storage, e)
		case RemovedFromHost:
			x.tier(Host).remove(e.Hashes)
		case RemovedFromStorage:
			x.tier(Storage).remove(e.Hashes)
		}
	}
	x.size.Store(int64(x.keys.live))
	if lower := x.lower.Load(); lower != nil {
		lower.count(x)
	}
}

func (x *Index) store(e *Event) {
	if e.BlockSize <= 0 || len(e.Hashes) == 0 {
		return
	}
	size := x.BlockSize()
	if size != e.BlockSize && x.blocks.count > 0 || x.blocks.count+len(e.Hashes) > maxBlocks {
		x.Reset(false)
	}
	x.blockSize.Store(int64(e.BlockSize))

	parentKey, known := x.parentKey(e)
	if !known {
		return
	}
	x.scratch = x.scratch[:0]
	if parentKey != 0 {
		x.scratch = Keys(x.scratch, parentKey, e.Tokens, e.BlockSize)
	}
	b := block{parent: e.Parent, copies: 1}
	if e.HasParent {
		b.flags = hasParent
	}
	lower := x.lower.Load()
	for i, hash := range e.Hashes {
		b.hash, b.key = hash, 0
		if i < len(x.scratch) {
			b.key = x.scratch[i]
		}
		x.add(b, e.Counted)
		if lower != nil {
			lower.identify(hash, b.key)
		}
		b.parent, b.flags = hash, hasParent
	}
}

func (x *Index) parentKey(e *Event) (key Key, known bool) {
	if !e.HasParent {
		return Root(e.Adapter, e.Salt), true
	}
	if parent := x.blocks.get(e.Parent); parent != nil {
		x.notePlaced()
		return parent.key, true
	}
	return x.adopt(e)
}

// add stores a copy of a block whose parent, if it has one, is in the table.
func (x *Index) add(b block, counted bool) {
	known := x.blocks.get(b.hash)
	switch {
	case known == nil:
		if b.flags&hasParent != 0 {
			x.blocks.get(b.parent).children++
		}
		x.blocks.put(b)
		x.show(b.key)
	case !known.cached():
		known.copies = 1
		x.show(known.key)
		x.holes.Add(-1)
	case counted && known.copies < math.MaxUint16:
		known.copies++
	}
}

func (x *Index) remove(hash uint64) {
	b := x.blocks.get(hash)
	if b == nil || b.copies == 0 {
		return
	}
	b.copies--
	if b.cached() {
		return
	}
	if lower := x.lower.Load(); lower != nil {
		lower.noteEvicted(hash, b.key)
	}
	// It stays, uncached, for as long as it has children: they hit again if it is stored again.
	if b.children > 0 {
		x.holes.Add(1)
		x.hide(b.key)
		return
	}
	x.hide(b.key)
	x.prune(*b)
}

// prune deletes a childless block, and each ancestor that was there only for its sake.
func (x *Index) prune(b block) {
	for {
		x.blocks.delete(b.hash)
		if b.flags&hasParent == 0 {
			return
		}
		parent := x.blocks.get(b.parent)
		parent.children--
		if parent.children > 0 || parent.copies > 0 {
			return
		}
		if b = *parent; b.cached() {
			x.hide(b.key)
		} else {
			x.holes.Add(-1)
		}
	}
}

func (x *Index) show(key Key) {
	if key != 0 {
		x.keys.add(key)
	}
}

func (x *Index) hide(key Key) {
	if key != 0 {
		x.keys.remove(key)
	}
}
