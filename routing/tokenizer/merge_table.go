package tokenizer

import (
	"math"
	"math/bits"
)

const (
	// idBits lets two ids and a rank share one word. The largest vocabularies need 19.
	idBits = 21
	maxID  = 1<<idBits - 2

	noID   = math.MaxUint32
	noRank = math.MaxUint32
)

// A mergeTable says which pairs of tokens merge, how soon (lower ranks first), and into what.
type mergeTable struct {
	slots   []uint64 // open addressing: the pair, then its rank + 1; 0 if free
	shift   uint
	results []uint32 // by rank
}

func newMergeTable(merges int) mergeTable {
	// At most half full, because most look-ups are for pairs that do not merge.
	size := bits.Len(uint(merges)) + 1
	return mergeTable{slots: make([]uint64, 1<<size), shift: uint(64 - size), results: make([]uint32, 0, merges)}
}

// add gives a pair the next rank.
func (t *mergeTable) add(left, right, result uint32) {
	t.results = append(t.results, result)
	pair := pairOf(left, right)
	*t.find(pair) = pair<<idBits | uint64(len(t.results))
}

// rank is noRank for a pair that does not merge.
func (t *mergeTable) rank(left, right uint32) uint32 {
	return uint32(*t.find(pairOf(left, right))&(1<<idBits-1)) - 1
}

func pairOf(left, right uint32) uint64 { return uint64(left)<<idBits | uint64(right) }

// find returns the pair's slot, or the free one where it belongs.
func (t *mergeTable) find(pair uint64) *uint64 {
	for i := mixBits(pair) >> t.shift; ; i++ {
		if slot := &t.slots[i&uint64(len(t.slots)-1)]; *slot == 0 || *slot>>idBits == pair {
			return slot
		}
	}
}
