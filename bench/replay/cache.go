package main

import (
	"container/list"
	"slices"
	"sort"

	"github.com/warmgate/warmgate/probes/workload"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// cache is an engine's prefix cache. It evicts the least recently used of the idle blocks, and a prompt's tail first.
type cache struct {
	size   int
	blocks map[uint64]*block
	idle   list.List // of the blocks that have no users, the next to be evicted in front
}

type block struct {
	number  uint64
	parent  *block
	users   int
	element *list.Element // nil while the block has users
}

func newCache(size int) *cache {
	return &cache{size: size, blocks: map[uint64]*block{}}
}

// match returns how many of the request's leading blocks are held.
func (c *cache) match(r *request) int {
	return sort.Search(len(r.blocks), func(i int) bool { return c.blocks[r.blocks[i]] == nil })
}

// inUse counts the blocks that have users.
func (c *cache) inUse() int { return len(c.blocks) - c.idle.Len() }

// fits reports whether the request's blocks can be held beside those that are in use.
func (c *cache) fits(r *request) bool {
	shared := sort.Search(len(r.blocks), func(i int) bool {
		b := c.blocks[r.blocks[i]]
		return b == nil || b.users == 0
	})
	return c.inUse()+len(r.blocks)-shared <= c.size
}

// acquire keeps a prompt's blocks until release. It returns the last of them, and the event that announces the new ones.
func (c *cache) acquire(r *request) (last *block, stored kvcache.Event) {
	held := c.match(r)
	stored = kvcache.Event{Type: kvcache.Stored, BlockSize: workload.BlockSize, Hashes: r.blocks[held:]}
	if held > 0 {
		stored.Parent, stored.HasParent = r.blocks[held-1], true
		last = c.blocks[stored.Parent]
	}
	for _, number := range stored.Hashes {
		last = &block{number: number, parent: last}
		c.blocks[number] = last
	}
	for b := last; b != nil; b = b.parent {
		if b.element != nil {
			c.idle.Remove(b.element)
			b.element = nil
		}
		b.users++
	}
	return last, stored
}

func (c *cache) release(last *block) {
	for b := last; b != nil; b = b.parent {
		b.users--
		if b.users == 0 {
			b.element = c.idle.PushBack(b)
		}
	}
}

// evict drops idle blocks until the rest fit, and returns the event that announces it.
func (c *cache) evict() kvcache.Event {
	removed := kvcache.Event{Type: kvcache.Removed}
	for len(c.blocks) > c.size && c.idle.Len() > 0 {
		number := c.idle.Remove(c.idle.Front()).(*block).number
		delete(c.blocks, number)
		removed.Hashes = append(removed.Hashes, number)
	}
	slices.Reverse(removed.Hashes) // parents first
	return removed
}

// store takes in a prompt whose blocks may be evicted while it runs.
func (c *cache) store(r *request) []kvcache.Event {
	last, stored := c.acquire(r)
	c.release(last)
	return []kvcache.Event{stored, c.evict()}
}

// pooledHitRate is the hit rate of one cache as large as the whole fleet's.
func pooledHitRate(trace []request, m model) float64 {
	pool := newCache(m.replicas * m.cacheBlocks)
	var cached, input int
	for i := range trace {
		r := &trace[i]
		cached += r.cachedTokens(pool.match(r))
		input += r.input
		pool.store(r)
	}
	return float64(cached) / float64(max(input, 1))
}
