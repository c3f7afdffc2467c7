// Package gencache is a cache that is bounded in bytes, and evicts a generation of entries at a time.
package gencache

import "sync"

// Cache keeps two generations of entries. When the young one is full, the old one is dropped, and with it
// every entry that was not used in the meantime. That approximates LRU with no list to maintain on a hit.
// A Cache is safe for concurrent use.
type Cache[K comparable, V interface{ Size() int }] struct {
	// MaxBytes bounds the total Size of the values. Each generation gets half.
	MaxBytes int

	mu         sync.Mutex
	young, old map[K]V
	youngBytes int
}

// Get returns the value for key, and keeps it for another generation.
func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value, ok = c.young[key]; ok {
		return value, true
	}
	if value, ok = c.old[key]; ok {
		c.add(key, value)
	}
	return value, ok
}

// Put stores a value, unless it is larger than a whole generation.
func (c *Cache[K, V]) Put(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(key, value)
}

func (c *Cache[K, V]) add(key K, value V) {
	size := value.Size()
	limit := c.MaxBytes / 2
	if size > limit {
		return
	}
	if c.young == nil || c.youngBytes+size > limit {
		c.old = c.young
		c.young = map[K]V{}
		c.youngBytes = 0
	}
	c.young[key] = value
	c.youngBytes += size
}
