package kvcache

import (
	"math/rand/v2"
	"testing"
)

func TestMergedSketchTableKeepTheirAges(t *testing.T) {
	const capacity, length = 40_000, 100 // more than one part
	random := rand.New(rand.NewPCG(1, 2))
	fill := func(p *SketchTable, n int) (chains [][]uint64) {
		for range n {
			chain := make([]uint64, length)
			for i := range chain {
				chain[i] = random.Uint64()
			}
			p.Remember(chain)
			chains = append(chains, chain)
		}
		return chains
	}
	held := func(p *SketchTable, chains [][]uint64) (n int) {
		for _, chain := range chains {
			n += p.Match(chain)
		}
		return n * 100 / (len(chains) * length)
	}
	from, to, otherSize := NewSketchTable(capacity), NewSketchTable(capacity), NewSketchTable(capacity/2)
	forgotten, older, newer, own := fill(from, 50), fill(from, 200), fill(from, 200), fill(to, 10)
	for part := range from.Parts() {
		to.Merge(part)
		otherSize.Merge(part)
		to.Merge(SketchPart{part.Buckets, part.Entries[1:]})
	}
	// A full bucket costs an entry now and then.
	if f, o, n, m := held(to, forgotten), held(to, older), held(to, newer), held(to, own); f > 0 || min(o, n, m) < 90 {
		t.Errorf("after merging: forgotten %d%%, older %d%%, newer %d%%, own %d%%", f, o, n, m)
	}
	fill(to, 200)
	if o, n, other := held(to, older), held(to, newer), held(otherSize, newer); o > 0 || n < 90 || other > 0 {
		t.Errorf("later: older %d%%, newer %d%%; in a memory of another size %d%%", o, n, other)
	}
}
