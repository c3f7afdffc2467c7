package routing

import (
	"container/heap"
	"iter"
)

// lru is a map of up to limit entries, which forgets the least recently used. The caller gives
// the time of each use, since other routers' entries arrive long after they were used.
type lru[K comparable, V any] struct {
	limit   int
	entries map[K]*lruEntry[K, V]
	byUse   lruHeap[K, V]
}

type lruEntry[K comparable, V any] struct {
	key      K
	value    V
	used     int64 // Unix nanoseconds
	position int   // in the heap
}

func (c *lru[K, V]) get(key K) (value V, found bool) {
	if e := c.entries[key]; e != nil {
		return e.value, true
	}
	return value, false
}

// put stores a value, unless the map is full of entries that were all used later.
func (c *lru[K, V]) put(key K, value V, used int64) {
	if e := c.entries[key]; e != nil {
		e.value = value
		e.used = max(e.used, used)
		heap.Fix(&c.byUse, e.position)
		return
	}
	if c.entries == nil {
		c.entries = map[K]*lruEntry[K, V]{}
	}
	e := &lruEntry[K, V]{key: key, value: value, used: used}
	c.entries[key] = e
	heap.Push(&c.byUse, e)
	if len(c.byUse) > c.limit {
		delete(c.entries, heap.Pop(&c.byUse).(*lruEntry[K, V]).key)
	}
}

// batches yields what convert makes of the entries, lockedItems at a time. Each batch
// is read inside a call to withLock, so that requests can take the lock in between.
func batches[K comparable, V, T any](c *lru[K, V], withLock func(func()), convert func(value V, key K, used int64) T) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		next, stop := iter.Pull(func(yield func([]T) bool) {
			var batch []T
			for key, e := range c.entries { // Go lets a map change between the steps of a range.
				batch = append(batch, convert(e.value, key, e.used))
				if len(batch) < lockedItems {
					continue
				}
				if !yield(batch) {
					return
				}
				batch = nil
			}
			yield(batch)
		})
		defer stop()
		for {
			var batch []T
			var more bool
			withLock(func() { batch, more = next() })
			if !more || !yield(batch) {
				return
			}
		}
	}
}

// lruHeap has the least recently used entry on top.
type lruHeap[K comparable, V any] []*lruEntry[K, V]

func (h *lruHeap[K, V]) Len() int           { return len(*h) }
func (h *lruHeap[K, V]) Less(i, j int) bool { return (*h)[i].used < (*h)[j].used }

func (h *lruHeap[K, V]) Swap(i, j int) {
	entries := *h
	entries[i], entries[j] = entries[j], entries[i]
	entries[i].position, entries[j].position = i, j
}

func (h *lruHeap[K, V]) Push(entry any) {
	e := entry.(*lruEntry[K, V])
	e.position = len(*h)
	*h = append(*h, e)
}

func (h *lruHeap[K, V]) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
