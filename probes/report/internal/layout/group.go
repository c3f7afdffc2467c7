package layout

// GroupBy puts together the items that have the same key. The groups are in the order that their keys were first seen,
// so that a report keeps the order of its file.
func GroupBy[T any, K comparable](items []T, keyOf func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, seen := index[key]; !seen {
			index[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], item)
	}
	return groups
}
