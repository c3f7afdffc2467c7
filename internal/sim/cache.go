package sim

import (
	"container/list"
	"slices"
)

// cache is a paged prefix cache. A block is allocated to sequences, idle (cached and evictable) or free. The cache is
// not safe for concurrent use.
type cache struct {
	capacity int
	used     int
	stores   int // blocks ever cached
	blocks   map[digest]*block
	idle     list.List // of *block, the next to be evicted in front
	evicted  func(digest)
}

// block is a full block, which any sequence with the same prefix may share.
type block struct {
	key  digest
	refs int
	idle *list.Element // nil while refs > 0
}

// allocation is the blocks of one sequence: the full ones, then those that it has yet to fill.
type allocation struct {
	full     []*block
	unfilled int
}

func (alloc *allocation) size() int { return len(alloc.full) + alloc.unfilled }

func newCache(capacity int, evicted func(digest)) *cache {
	return &cache{capacity: capacity, blocks: make(map[digest]*block), evicted: evicted}
}

// acquire allocates size blocks, starting with the longest cached run of prefix. If they do not fit, it changes
// nothing.
func (c *cache) acquire(prefix []digest, size int) (alloc allocation, ok bool) {
	needed := size
	for _, key := range prefix {
		b := c.blocks[key]
		if b == nil {
			break
		}
		alloc.full = append(alloc.full, b)
		if b.refs > 0 {
			needed--
		}
	}
	if c.used+needed > c.capacity {
		return allocation{}, false
	}
	for _, b := range alloc.full {
		c.pin(b)
	}
	return alloc, c.grow(&alloc, size)
}

// grow extends alloc to size blocks, evicting idle ones if it must. If they do not fit, it changes nothing.
func (c *cache) grow(alloc *allocation, size int) bool {
	extra := size - alloc.size()
	if c.used+extra > c.capacity {
		return false
	}
	alloc.unfilled += extra
	c.used += extra
	for c.used+c.idle.Len() > c.capacity {
		oldest, _ := c.idle.Remove(c.idle.Front()).(*block)
		delete(c.blocks, oldest.key)
		c.evicted(oldest.key)
	}
	return true
}

// fill caches alloc's first unfilled block under key, and reports whether that key is new. If the key is already cached, alloc
// shares the existing block.
func (c *cache) fill(alloc *allocation, key digest) (stored bool) {
	alloc.unfilled--
	c.used--
	b := c.blocks[key]
	stored = b == nil
	if stored {
		b = &block{key: key}
		c.blocks[key] = b
		c.stores++
	}
	c.pin(b)
	alloc.full = append(alloc.full, b)
	return stored
}

// release empties alloc. Its tail becomes idle first, and so is evicted first: a block is useless
// without those before it.
func (c *cache) release(alloc *allocation) {
	for _, b := range slices.Backward(alloc.full) {
		b.refs--
		if b.refs == 0 {
			b.idle = c.idle.PushBack(b)
			c.used--
		}
	}
	c.used -= alloc.unfilled
	*alloc = allocation{}
}

// reset drops every block. None may be in use.
func (c *cache) reset() {
	clear(c.blocks)
	c.idle.Init()
}

func (c *cache) pin(b *block) {
	b.refs++
	if b.refs == 1 {
		c.used++
	}
	if b.idle != nil {
		c.idle.Remove(b.idle)
		b.idle = nil
	}
}
