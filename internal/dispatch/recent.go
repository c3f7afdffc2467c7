package dispatch

import (
	"container/heap"
	"iter"
	"sync"
)

// recent is a map that forgets its oldest keys. Age goes by the time given, not by
// arrival, since other routers tell of old keys late. The zero value is ready to use.
type recent[K comparable, V any] struct {
	entries map[K]V
	byAge   ages[K]
}

// put keeps the time of a key that is there already.
func (r *recent[K, V]) put(key K, value V, at int64, limit int) {
	if r.entries == nil {
		r.entries = map[K]V{}
	}
	switch _, known := r.entries[key]; {
	case known:
	case len(r.byAge) < limit:
		heap.Push(&r.byAge, aged[K]{key, at})
	case at < r.byAge[0].at:
		return
	default:
		delete(r.entries, r.byAge[0].key)
		r.byAge[0] = aged[K]{key, at}
		heap.Fix(&r.byAge, 0)
	}
	r.entries[key] = value
}

// scan returns what convert makes of the entries, and holds lock for only n of them at a time.
func scan[K comparable, V, T any](r *recent[K, V], lock sync.Locker, n int, convert func(K, V) T) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		var some []T
		lock.Lock()
		for key, value := range r.entries { // A range outlasts changes to its map.
			if some = append(some, convert(key, value)); len(some) == n {
				lock.Unlock()
				if !yield(some) {
					return
				}
				some = nil
				lock.Lock()
			}
		}
		lock.Unlock()
		yield(some)
	}
}

type aged[K any] struct {
	key K
	at  int64
}

// ages is a heap with the oldest on top.
type ages[K any] []aged[K]

func (a *ages[K]) Len() int           { return len(*a) }
func (a *ages[K]) Less(i, j int) bool { return (*a)[i].at < (*a)[j].at }
func (a *ages[K]) Swap(i, j int)      { (*a)[i], (*a)[j] = (*a)[j], (*a)[i] }
func (a *ages[K]) Push(item any)      { *a = append(*a, item.(aged[K])) }

func (a *ages[K]) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
