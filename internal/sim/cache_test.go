package sim

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// naiveCache works everything out afresh at each step. A block is named by its whole prefix,
// one letter to a block.
type naiveCache struct {
	capacity int
	running  []*naiveAllocation
	released map[string]int // every cached block, and when it was last released
	clock    int
}

type naiveAllocation struct {
	allocation // the real cache's

	text   string
	filled int
}

func (n *naiveCache) used(allocations []*naiveAllocation) (count int, pinned map[string]bool) {
	pinned = make(map[string]bool)
	for _, l := range allocations {
		count += len(l.text) - l.filled
		for i := range l.filled {
			pinned[l.text[:i+1]] = true
		}
	}
	return count + len(pinned), pinned
}

func (n *naiveCache) acquire(l *naiveAllocation) bool {
	for l.filled < len(l.text) && n.released[l.text[:l.filled+1]] > 0 {
		l.filled++
	}
	used, pinned := n.used(append(n.running, l))
	if used > n.capacity {
		return false
	}
	n.running = append(n.running, l)
	idle := slices.DeleteFunc(slices.Collect(maps.Keys(n.released)), func(name string) bool { return pinned[name] })
	slices.SortFunc(idle, func(a, b string) int { return cmp.Or(n.released[a]-n.released[b], len(b)-len(a)) })
	for _, name := range idle[:max(0, used+len(idle)-n.capacity)] {
		delete(n.released, name)
	}
	return true
}

// touch marks l's full blocks as cached, and as used just now.
func (n *naiveCache) touch(l *naiveAllocation) {
	n.clock++
	for i := range l.filled {
		n.released[l.text[:i+1]] = n.clock
	}
}

func prefixKeys(text string) (keys []digest) {
	for i := range len(text) {
		keys = append(keys, sha256.Sum256([]byte(text[:i+1])))
	}
	return keys
}

func TestCacheAgreesWithNaiveModel(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := newCache(4+random.IntN(20), func(digest) {})
		naive := &naiveCache{capacity: c.capacity, released: make(map[string]int)}
		for step := range 1000 {
			i := random.IntN(len(naive.running) + 1)
			switch {
			case i == len(naive.running):
				l := &naiveAllocation{}
				for range 1 + random.IntN(6) {
					l.text += string("ab"[random.IntN(2)])
				}
				var ok bool
				l.allocation, ok = c.acquire(prefixKeys(l.text), len(l.text))
				if want := naive.acquire(l); ok != want || ok && len(l.full) != l.filled {
					t.Fatalf("seed %d, step %d: got %v with %d hits, want %v with %d", seed, step, ok, len(l.full), want, l.filled)
				}
			case naive.running[i].filled < len(naive.running[i].text) && random.IntN(8) > 0:
				l := naive.running[i]
				c.fill(&l.allocation, prefixKeys(l.text)[l.filled])
				l.filled++
				naive.touch(l)
			default:
				c.release(&naive.running[i].allocation)
				naive.touch(naive.running[i])
				naive.running = slices.Delete(naive.running, i, i+1)
			}
			if used, _ := naive.used(naive.running); c.used != used || len(c.blocks) != len(naive.released) {
				t.Fatalf("seed %d, step %d: %d used and %d cached, want %d and %d", seed, step, c.used, len(c.blocks), used, len(naive.released))
			}
		}
	}
}
