package main

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/warmgate/warmgate/probes/workload"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/kvcache"
)

const never = time.Duration(math.MaxInt64)

// model describes a simulated fleet.
type model struct {
	replicas    int
	cacheBlocks int           // of each replica
	prefillRate float64       // tokens a second
	decodeStep  time.Duration // for one token of every running request
	// halfSpeedBatch is the batch that doubles the decode step. With 0, batches cost nothing.
	halfSpeedBatch int
	// kvBound makes a prompt wait until it fits in the cache beside those that are running.
	kvBound bool
}

// flight is a request on its way through a server.
type flight struct {
	*request
	lease    *routing.Lease
	arrived  time.Duration
	expected int     // uncached tokens, as predicted at dispatch
	cached   int     // tokens, as found when its prefill began
	lastStep float64 // the server's decode step that ends it
}

// An observer is told what a router would see of a server.
type observer interface {
	firstToken(now time.Duration, f *flight, events []kvcache.Event)
	end(now time.Duration, f *flight)
}

// server is a simulated engine. It prefills first in, first out, and meanwhile decodes in one batch.
type server struct {
	model
	cache *cache
	now   time.Duration

	queue      []*flight     // the first is in prefill, unless it waits for room
	prefillEnd time.Duration // never, if none is
	batch      []*flight     // by lastStep
	steps      float64       // decode steps so far
	pinned     map[uint64]int
}

func newServer(m model) *server {
	return &server{model: m, cache: newCache(m.cacheBlocks), prefillEnd: never, pinned: map[uint64]int{}}
}

func (s *server) accept(f *flight) {
	s.queue = append(s.queue, f)
	s.startPrefill()
}

// runUntil does all that happens up to and including the deadline.
func (s *server) runUntil(deadline time.Duration, o observer) {
	for {
		decodeEnd := never
		if len(s.batch) > 0 {
			decodeEnd = s.now + time.Duration(max(s.batch[0].lastStep-s.steps, 0)*s.step())
		}
		next := min(s.prefillEnd, decodeEnd, deadline)
		s.steps += float64(next-s.now) / s.step()
		s.now = next
		switch next {
		case never:
			return
		case decodeEnd:
			s.finishDecode(o)
		case s.prefillEnd:
			s.finishPrefill(o)
		default:
			return
		}
		s.startPrefill()
	}
}

// step is the length of a decode step in nanoseconds.
func (s *server) step() float64 {
	if s.halfSpeedBatch == 0 {
		return float64(s.decodeStep)
	}
	return float64(s.decodeStep) * (1 + float64(len(s.batch))/float64(s.halfSpeedBatch))
}

func (s *server) startPrefill() {
	if s.prefillEnd != never || len(s.queue) == 0 || !s.hasRoom(s.queue[0]) {
		return
	}
	f := s.queue[0]
	for _, key := range f.keys {
		s.pinned[key]++
	}
	f.cached = f.cachedTokens(s.cache.match(f.request))
	s.prefillEnd = s.now + time.Duration(float64(f.input-f.cached)/s.prefillRate*float64(time.Second))
}

func (s *server) hasRoom(f *flight) bool {
	if !s.kvBound || len(s.batch) == 0 {
		return true
	}
	need := len(s.pinned)
	for _, key := range f.keys {
		if s.pinned[key] == 0 {
			need++
		}
	}
	return need <= s.cacheBlocks
}

func (s *server) finishPrefill(o observer) {
	f := s.queue[0]
	s.queue, s.prefillEnd = s.queue[1:], never
	f.lastStep = s.steps + float64(f.output)
	i, _ := slices.BinarySearchFunc(s.batch, f, func(a, b *flight) int { return cmp.Compare(a.lastStep, b.lastStep) })
	s.batch = slices.Insert(s.batch, i, f)
	o.firstToken(s.now, f, s.cache.store(f.request))
}

func (s *server) finishDecode(o observer) {
	f := s.batch[0]
	s.batch = s.batch[1:]
	for _, key := range f.keys {
		s.pinned[key]--
		if s.pinned[key] == 0 {
			delete(s.pinned, key)
		}
	}
	o.end(s.now, f)
}

// gauges are a server's own figures, which a real router would have to estimate or scrape.
type gauges struct {
	queued  int // tokens of prefill left to do
	waiting int // requests whose prefill has not begun
	kvUsed  int // tokens held by running requests, shared blocks counted once
}

func (s *server) gauges() gauges {
	g, waiting := gauges{kvUsed: len(s.pinned) * workload.BlockSize}, s.queue
	if s.prefillEnd != never {
		g.queued, waiting = int((s.prefillEnd-s.now).Seconds()*s.prefillRate), waiting[1:]
	}
	g.waiting = len(waiting)
	for _, f := range waiting {
		g.queued += f.expected
	}
	return g
}
