package main

import "github.com/warmgate/warmgate/routing/kvcache"

// caches is a queue of made-up prompts, dealt in turn to some indexes.
type caches struct {
	indexes      []*kvcache.Index
	oldest, next int // the numbers of the prompts held
	tokens       []uint32
	publisher
}

func cachesIn(indexes ...*kvcache.Index) *caches {
	return &caches{indexes: indexes, tokens: madeUpPrompt(0)}
}

func newCaches(indexes int) *caches {
	c := cachesIn()
	for range indexes {
		c.indexes = append(c.indexes, kvcache.NewIndex())
	}
	return c
}

func (c *caches) holder(n int) *kvcache.Index { return c.indexes[n%len(c.indexes)] }

func (c *caches) storeNext() {
	renumber(c.tokens, c.next)
	c.store(c.holder(c.next), c.tokens)
	c.next++
}

func (c *caches) evictOldest() {
	renumber(c.tokens, c.oldest)
	c.evict(c.holder(c.oldest), c.tokens)
	c.oldest++
}

// resize stores or evicts until about so many blocks are cached.
func (c *caches) resize(blocks int) {
	for c.next-c.oldest < blocks/ownBlocks {
		c.storeNext()
	}
	for c.next-c.oldest > blocks/ownBlocks {
		c.evictOldest()
	}
}

// churn replaces so many blocks, as a full cache does.
func (c *caches) churn(blocks int) {
	for range blocks / ownBlocks {
		c.evictOldest()
		c.storeNext()
	}
}

// blocks is how many the indexes should hold, once each has had a prompt.
func (c *caches) blocks() int { return (c.next-c.oldest)*ownBlocks + len(c.indexes)*sharedBlocks }
