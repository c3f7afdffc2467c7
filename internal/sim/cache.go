package sim

import (
	"container/list"
	"slices"
)

// cache is a paged prefix cache. A block is in use by leases, idle (cached and evictable) or free.
// It is not safe for concurrent use.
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

// lease is the blocks of one sequence: full ones, then those it has yet to fill.
type lease struct {
	full     []*block
	unfilled int
}

func (l *lease) size() int { return len(l.full) + l.unfilled }

func newCache(capacity int, evicted func(digest)) *cache {
	return &cache{capacity: capacity, blocks: make(map[digest]*block), evicted: evicted}
}

// acquire leases size blocks, starting with the longest cached run of prefix.
// If they do not fit, it changes nothing.
func (c *cache) acquire(prefix []digest, size int) (l lease, ok bool) {
	needed := size
	for _, key := range prefix {
		b := c.blocks[key]
		if b == nil {
			break
		}
		l.full = append(l.full, b)
		if b.refs > 0 {
			needed--
		}
	}
	if c.used+needed > c.capacity {
		return lease{}, false
	}
	for _, b := range l.full {
		c.pin(b)
	}
	return l, c.grow(&l, size)
}

// grow extends l to size blocks, evicting idle ones if it must. If they do not fit, it changes nothing.
func (c *cache) grow(l *lease, size int) bool {
	extra := size - l.size()
	if c.used+extra > c.capacity {
		return false
	}
	l.unfilled += extra
	c.used += extra
	for c.used+c.idle.Len() > c.capacity {
		oldest, _ := c.idle.Remove(c.idle.Front()).(*block)
		delete(c.blocks, oldest.key)
		c.evicted(oldest.key)
	}
	return true
}

// fill caches l's first unfilled block under key, and reports whether that key is new.
// If it is not, l shares the copy that is there.
func (c *cache) fill(l *lease, key digest) (stored bool) {
	l.unfilled--
	c.used--
	b := c.blocks[key]
	if stored = b == nil; stored {
		b = &block{key: key}
		c.blocks[key] = b
		c.stores++
	}
	c.pin(b)
	l.full = append(l.full, b)
	return stored
}

// release empties l. Its tail becomes idle first, and so is evicted first: a block is useless
// without those before it.
func (c *cache) release(l *lease) {
	for _, b := range slices.Backward(l.full) {
		b.refs--
		if b.refs == 0 {
			b.idle = c.idle.PushBack(b)
			c.used--
		}
	}
	c.used -= l.unfilled
	*l = lease{}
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
