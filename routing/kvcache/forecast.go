package kvcache

import (
	"container/list"
	"math"
	"slices"
)

// maxSamples is about how many of a full cache's blocks a Forecast follows. A smaller cache is followed whole.
const maxSamples = 128

// Forecast predicts which cached blocks the requests that wait in an engine will evict.
//
// Engines evict the least recently used block first, but their events do not tell when a block is reused. So a
// Forecast keeps the order of use itself, from the requests that it is shown. To make that cheap, it follows
// only a sample of the blocks, chosen by key. The index says how full the cache is and what is gone already,
// so errors do not add up. It is not safe for concurrent use.
type Forecast struct {
	index  *Index
	tokens int // the cache's capacity; 0 if unknown, and then nothing is forecast

	samples  map[Key]*sample
	unused   list.List // of the samples that no request in flight uses, the next to be evicted first
	released uint64    // counts the samples that have joined that list
	waiting  []*Use    // requests whose new blocks are not in the index yet
	inFlight int
	counts   uint64 // numbers the calls of neededSamples
	// sampleEvicted says that the engine has evicted a sample. Until then, the blocks that are unknown here are older than all the samples.
	sampleEvicted bool
}

type sample struct {
	key      Key
	users    int
	released uint64        // orders the samples in Forecast.unused
	element  *list.Element // nil while it has users
	counted  uint64        // the last call of neededSamples that counted it
}

// Use is one request's use of the cache, from [Forecast.Add] to [Forecast.Release].
type Use struct {
	samples []*sample
	cached  int // how many of the samples were in the index when the request was added
}

// NewForecast returns a forecast for the cache behind an index, which holds that many tokens.
func NewForecast(index *Index, tokens int) *Forecast {
	return &Forecast{index: index, tokens: tokens, samples: map[Key]*sample{}}
}

// capacity is in blocks, and 0 if it is unknown.
func (f *Forecast) capacity() int {
	if size := f.index.BlockSize(); size > 0 {
		return f.tokens / size
	}
	return 0
}

// sampling returns the share of blocks that are followed. A block is followed if the low 32 bits of its key are at most limit.
func sampling(capacity int) (share float64, limit uint32) {
	share = min(maxSamples/float64(capacity), 1)
	return share, uint32(share * math.MaxUint32)
}

// Add notes a request that is being sent, of whose blocks the first present are in the index.
func (f *Forecast) Add(keys []Key, present int) *Use {
	capacity := f.capacity()
	if capacity == 0 || len(keys) == 0 {
		return nil
	}
	use := new(Use)
	_, limit := sampling(capacity)
	for i, key := range keys[:min(len(keys), capacity)] {
		if uint32(key) > limit {
			continue
		}
		s := f.samples[key]
		if s == nil {
			s = &sample{key: key}
			f.samples[key] = s
		}
		if s.element != nil {
			f.unused.Remove(s.element)
			s.element = nil
			f.sampleEvicted = f.sampleEvicted || i >= present
		}
		if i < present {
			use.cached++
		}
		s.users++
		use.samples = append(use.samples, s)
	}
	f.inFlight++
	f.dropStarted()
	if use.cached < len(use.samples) {
		f.waiting = append(f.waiting, use)
	}
	return use
}

// Prefilled notes that a request needs no more blocks for its prompt, even if the index lacks some of them.
func (f *Forecast) Prefilled(use *Use) {
	if i := slices.Index(f.waiting, use); i >= 0 {
		f.waiting = slices.Delete(f.waiting, i, i+1)
	}
}

// Release notes that a request has ended. Engines then free its blocks, the last one first. A nil use is ignored.
func (f *Forecast) Release(use *Use) {
	if use == nil {
		return
	}
	f.inFlight--
	f.Prefilled(use)
	for _, s := range slices.Backward(use.samples) {
		s.users--
		if s.users == 0 {
			f.released++
			s.released = f.released
			s.element = f.unused.PushBack(s)
		}
	}
	for f.unused.Len() > 2*maxSamples {
		f.forget(f.unused.Front())
	}
}

// Surviving returns how many of a prompt's cached blocks will be left when the requests ahead of it have been
// given theirs. Requests that were not added, such as other routers', have a further othersQueued tokens to store. A block whose last use
// is unknown is taken to survive.
func (f *Forecast) Surviving(cached []Key, othersQueued int) int {
	capacity := f.capacity()
	if capacity == 0 || len(f.waiting) == 0 && othersQueued <= 0 {
		return len(cached)
	}
	_, limit := sampling(capacity)
	var horizon uint64
	evicted := false
	// A prefix is evicted from its end, so the search stops at the first block that stays.
	for i, key := range slices.Backward(cached) {
		if uint32(key) > limit {
			continue
		}
		s := f.samples[key]
		if s == nil {
			continue
		}
		if s.users == 0 && !evicted {
			horizon = f.horizon(capacity, othersQueued)
		}
		if s.users > 0 || s.released > horizon {
			if evicted {
				return i + 1
			}
			return len(cached)
		}
		evicted = true
	}
	if evicted {
		return 0
	}
	return len(cached)
}

// horizon returns the released number of the last sample that will be evicted, or 0 if none will.
func (f *Forecast) horizon(capacity, othersQueued int) (released uint64) {
	stats := f.index.Stats()
	share, _ := sampling(capacity)
	needed := float64(f.neededSamples()) / share
	// Each running request also holds a block that is not full yet, and so is in no event.
	free := max(capacity-stats.Blocks-(f.inFlight-len(f.waiting)), 0)
	evictions := needed + float64(othersQueued/max(stats.BlockSize, 1)-free)
	if evictions <= 0 || stats.Inexact {
		return 0
	}
	for e := f.unused.Front(); e != nil && !f.index.Holds(e.Value.(*sample).key); e = f.unused.Front() {
		f.forget(e)
	}
	// The blocks of generated text and of other routers' prompts are unknown here, and take their part of the evictions.
	blocks := float64(max(stats.Blocks, 1))
	known := min(float64(len(f.samples))/share-needed, blocks)
	if f.sampleEvicted {
		evictions *= known / blocks
	} else {
		evictions -= blocks - known
	}
	count := int(math.Round(evictions * share))
	for e := f.unused.Front(); e != nil && count > 0; e = e.Next() {
		released = e.Value.(*sample).released
		count--
	}
	return released
}

// neededSamples counts the sampled blocks that the engine has yet to store for the waiting requests, each block
// once. That includes the blocks of their prefixes that it has evicted since they were sent.
func (f *Forecast) neededSamples() (needed int) {
	f.dropStarted()
	f.counts++
	for _, use := range f.waiting {
		present := searchPrefix(len(use.samples), 0, func(i int) bool { return f.index.Holds(use.samples[i].key) })
		f.sampleEvicted = f.sampleEvicted || present < use.cached
		// Going backwards, a block that has been counted is the end of a prefix that has been.
		for _, s := range slices.Backward(use.samples[present:]) {
			if s.counted == f.counts {
				break
			}
			s.counted = f.counts
			needed++
		}
	}
	return needed
}

// dropStarted forgets the requests whose blocks the engine has stored.
func (f *Forecast) dropStarted() {
	f.waiting = slices.DeleteFunc(f.waiting, func(use *Use) bool { return f.index.Holds(use.samples[len(use.samples)-1].key) })
}

func (f *Forecast) forget(e *list.Element) {
	delete(f.samples, f.unused.Remove(e).(*sample).key)
	f.sampleEvicted = true
}
