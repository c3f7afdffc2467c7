package tokenizer

import "slices"

const (
	// Up to this many symbols, searching them all for each merge beats keeping a heap.
	maxShortWord = 32
	// A merger keeps its buffers only for words up to this many symbols.
	maxKeptSymbols = 1 << 14
)

// A merger applies merges to a word's symbols: the lowest rank first, the leftmost among equals.
// It is only scratch space.
type merger struct {
	links []link
	queue candidates
}

// A link joins a symbol to those neighbours that have not been merged away.
type link struct {
	prev, next int32
	rank       uint32 // of merging with next
}

// merge works in place, and returns how many symbols are left.
func (m *merger) merge(t *mergeTable, symbols []uint32) int {
	switch {
	case len(symbols) < 2:
		return len(symbols)
	case len(symbols) <= maxShortWord:
		return mergeShort(t, symbols)
	case len(symbols) > maxKeptSymbols:
		return new(merger).mergeLong(t, symbols)
	default:
		return m.mergeLong(t, symbols)
	}
}

func mergeShort(t *mergeTable, symbols []uint32) int {
	var ranks [maxShortWord]uint32
	last := len(symbols) - 1
	for i := range last {
		ranks[i] = t.rank(symbols[i], symbols[i+1])
	}
	for {
		lowest := candidate(noRank << 32)
		for i, rank := range ranks[:last] {
			lowest = min(lowest, candidateOf(rank, int32(i)))
		}
		if lowest.rank() == noRank {
			return last + 1
		}
		at := int(lowest.index())
		symbols[at] = t.results[lowest.rank()]
		for i := at + 1; i < last; i++ {
			symbols[i], ranks[i] = symbols[i+1], ranks[i+1]
		}
		last--
		if at > 0 {
			ranks[at-1] = t.rank(symbols[at-1], symbols[at])
		}
		if at < last {
			ranks[at] = t.rank(symbols[at], symbols[at+1])
		}
	}
}

func (m *merger) mergeLong(t *mergeTable, symbols []uint32) int {
	end := int32(len(symbols))
	m.links = slices.Grow(m.links[:0], len(symbols))
	links := m.links[:end]
	consider := func(i int32) {
		l := &links[i]
		l.rank = noRank
		if l.next < end {
			l.rank = t.rank(symbols[i], symbols[l.next])
		}
		if l.rank != noRank {
			m.queue.push(candidateOf(l.rank, i))
		}
	}
	for i := range end {
		links[i] = link{prev: i - 1, next: i + 1}
		consider(i)
	}
	for len(m.queue) > 0 {
		c := m.queue.pop()
		i := c.index()
		l := &links[i]
		if l.rank != c.rank() {
			continue // one of the two has merged with something else since
		}
		symbols[i] = t.results[l.rank]
		absorbed := &links[l.next]
		absorbed.rank = noRank
		if l.next = absorbed.next; l.next < end {
			links[l.next].prev = i
		}
		consider(i)
		if l.prev >= 0 {
			consider(l.prev)
		}
	}
	n := 0
	for i := int32(0); i < end; i = links[i].next {
		symbols[n] = symbols[i]
		n++
	}
	return n
}

// A candidate is a possible merge. Candidates sort in the order in which they apply.
type candidate uint64

func candidateOf(rank uint32, index int32) candidate { return candidate(rank)<<32 | candidate(index) }

func (c candidate) rank() uint32 { return uint32(c >> 32) }
func (c candidate) index() int32 { return int32(c) }

// candidates is a min-heap. container/heap would allocate for every push.
type candidates []candidate

func (q *candidates) push(c candidate) {
	h := append(*q, c)
	i := len(h) - 1
	for ; i > 0 && c < h[(i-1)/2]; i = (i - 1) / 2 {
		h[i] = h[(i-1)/2]
	}
	h[i] = c
	*q = h
}

func (q *candidates) pop() candidate {
	h := *q
	n := len(*q) - 1
	top := h[0]
	c := h[n]
	i := 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && h[child+1] < h[child] {
			child++
		}
		if c <= h[child] {
			break
		}
		h[i] = h[child]
		i = child
	}
	h[i] = c
	*q = h[:n]
	return top
}
