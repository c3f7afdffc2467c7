package dispatch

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
