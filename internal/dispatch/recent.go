package dispatch

import (
	"iter"
	"sync"
)

// recent is a map that forgets its oldest keys. The zero value is ready to use.
type recent[K comparable, V any] struct {
	entries map[K]V
	order   []K // a ring, once it has reached the limit
	next    int
}

func (r *recent[K, V]) put(key K, value V, limit int) {
	if r.entries == nil {
		r.entries = map[K]V{}
	}
	_, known := r.entries[key]
	switch r.entries[key] = value; {
	case known:
	case len(r.order) < limit:
		r.order = append(r.order, key)
	default:
		delete(r.entries, r.order[r.next])
		r.order[r.next], r.next = key, (r.next+1)%limit
	}
}

type entry[K, V any] struct {
	key   K
	value V
}

// scan returns the entries, oldest first, and holds lock for only n of them at a time.
func (r *recent[K, V]) scan(lock sync.Locker, n int) iter.Seq[[]entry[K, V]] {
	return func(yield func([]entry[K, V]) bool) {
		lock.Lock()
		oldest, count := r.next, len(r.order)
		lock.Unlock()
		for done := 0; done < count; {
			some := make([]entry[K, V], 0, n)
			lock.Lock()
			for ; done < count && len(some) < n; done++ {
				key := r.order[(oldest+done)%count]
				some = append(some, entry[K, V]{key, r.entries[key]})
			}
			lock.Unlock()
			if !yield(some) {
				return
			}
		}
	}
}
