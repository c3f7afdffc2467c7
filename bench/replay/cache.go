package main

import (
	"container/list"
	"slices"

	"github.com/warmgate/warmgate/probes/workload"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// cache is an engine's prefix cache. It evicts the least recently used block, and a prompt's tail first.
type cache struct {
	size   int
	order  list.List // of keys, the most recently used in front
	blocks map[uint64]*list.Element
}

func newCache(size int) *cache {
	return &cache{size: size, blocks: map[uint64]*list.Element{}}
}

// match returns how many of the request's leading blocks are held.
func (c *cache) match(r *request) int {
	for i, key := range r.keys {
		if c.blocks[key] == nil {
			return i
		}
	}
	return len(r.keys)
}

// store takes in a prompt and returns the events that an engine would publish.
func (c *cache) store(r *request) []kvcache.Event {
	held := c.match(r)
	stored := kvcache.Event{Type: kvcache.Stored, BlockSize: workload.BlockSize, Hashes: r.keys[held:]}
	stored.Tokens = tokensOf(nil, r.blocks[held:], len(stored.Hashes)*workload.BlockSize)
	if held > 0 {
		stored.Parent, stored.HasParent = r.keys[held-1], true
	}
	for _, key := range slices.Backward(r.keys) {
		if block := c.blocks[key]; block != nil {
			c.order.MoveToFront(block)
		} else {
			c.blocks[key] = c.order.PushFront(key)
		}
	}
	removed := kvcache.Event{Type: kvcache.Removed}
	for len(c.blocks) > c.size {
		key := c.order.Remove(c.order.Back()).(uint64)
		delete(c.blocks, key)
		removed.Hashes = append(removed.Hashes, key)
	}
	slices.Reverse(removed.Hashes) // parents first
	return []kvcache.Event{stored, removed}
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
