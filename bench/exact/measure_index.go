package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"

	"github.com/warmgate/warmgate/routing/kvcache"

	"github.com/warmgate/warmgate/bench/internal/report"
)

const (
	fewBlocks  = 1_000_000
	manyBlocks = 10_000_000
	lookUps    = 1000 // in one reading
)

// measureIndex weighs the index and times look-ups, with its blocks spread over a fleet and all in one.
func measureIndex(ctx context.Context, _ *bench) (round, error) {
	spread, err := newLayout(ctx, fmt.Sprintf("index, %d replicas", replicas), replicas)
	if err != nil {
		return nil, err
	}
	single, err := newLayout(ctx, "index, all in one", 1)
	if err != nil {
		return nil, err
	}
	return func(r *report.Figures) error { return errors.Join(spread.measure(r), single.measure(r)) }, nil
}

// A layout is both sizes, over one number of indexes.
type layout struct {
	name       string
	few, many  *caches
	worstBytes float64 // a block
}

// newLayout weighs the heap at every 2% of the way, since a table is emptiest just after it
// grows and just before it shrinks. Both sizes are left as churn leaves them.
func newLayout(ctx context.Context, name string, indexes int) (*layout, error) {
	l := &layout{name: name}
	for _, stage := range []struct {
		into          **caches
		peak, settled int
	}{
		{&l.few, 2 * fewBlocks, fewBlocks},
		{&l.many, manyBlocks, manyBlocks},
	} {
		empty := heapBytes()
		c := newCaches(indexes)
		weigh := func() { l.worstBytes = max(l.worstBytes, float64(heapBytes()-empty)/float64(c.blocks())) }
		for size := fewBlocks / 10; size < stage.peak && ctx.Err() == nil; size += size / 50 {
			c.resize(size)
			weigh()
		}
		for size := stage.peak; size > stage.settled; size -= size / 50 {
			c.resize(size)
			weigh()
		}
		c.resize(stage.settled)
		for i := 0; i < 50 && ctx.Err() == nil; i++ {
			c.churn(fewBlocks / 25)
			weigh()
		}
		held := 0
		for _, index := range c.indexes {
			held += index.Stats().Blocks
		}
		if held != c.blocks() {
			return nil, fmt.Errorf("%s: it holds %d blocks, not %d", name, held, c.blocks())
		}
		*stage.into = c
	}
	return l, ctx.Err()
}

func heapBytes() int64 {
	runtime.GC()
	runtime.GC() // The first only ages what is in pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func (l *layout) measure(r *report.Figures) error {
	r.Record(report.Figure{Name: l.name + ": heap, at worst", Unit: "B/block", AtMost: 100}, l.worstBytes)
	few, err := timeLookUps(l.few)
	if err != nil {
		return err
	}
	many, err := timeLookUps(l.many)
	if err != nil {
		return err
	}
	r.Record(report.Figure{Name: l.name + ": look-up, 1M blocks", Unit: "µs"}, few.matching)
	r.Record(report.Figure{Name: l.name + ": look-up, 10M blocks", Unit: "µs"}, many.matching)
	r.Record(report.Figure{Name: l.name + ": look-up, ratio", Unit: "x", AtMost: 2}, many.matching/few.matching)
	r.Record(report.Figure{Name: l.name + ": hashing, not in those", Unit: "µs"}, many.hashing)
	return nil
}

// lookUpTimes are in microseconds for one prompt.
type lookUpTimes struct{ hashing, matching float64 }

// timeLookUps asks every index about prompts that all differ, and that each leave a cached one at a random block.
// Hashing is timed apart: it costs the same at any size, and would flatter the ratio.
func timeLookUps(c *caches) (lookUpTimes, error) {
	keys := make([][]kvcache.Key, lookUps)
	numbers, depths := rand.Perm(c.next - c.oldest)[:lookUps], make([]int, lookUps)
	want := lookUps * len(c.indexes) * sharedBlocks
	for i := range keys {
		keys[i], depths[i] = make([]kvcache.Key, sharedBlocks+ownBlocks), 1+rand.IntN(ownBlocks-1)
		want += depths[i]
	}
	tokens, root := madeUpPrompt(0), kvcache.Root("", "")
	hashing, err := cpuTime(func() error {
		for i, n := range numbers {
			renumber(tokens, c.oldest+n)
			fork := &tokens[(sharedBlocks+depths[i])*blockSize]
			*fork = 1
			keys[i] = kvcache.Keys(keys[i][:0], root, tokens, blockSize)
			*fork = 0
		}
		return nil
	})
	if err != nil {
		return lookUpTimes{}, err
	}
	matching, err := cpuTime(func() error {
		matched := 0
		for _, prompt := range keys {
			for _, index := range c.indexes {
				matched += index.Match(prompt)
			}
		}
		if matched != want {
			return fmt.Errorf("look-ups matched %d blocks, not %d", matched, want)
		}
		return nil
	})
	return lookUpTimes{1e6 * hashing.Seconds() / lookUps, 1e6 * matching.Seconds() / lookUps}, err
}
