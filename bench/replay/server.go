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
	// kvBound keeps a running request's blocks in the cache, so that a prompt waits until it fits beside them.
	kvBound bool
	// prefillStalls stops the decoding while a prompt is prefilled, as the two share a GPU.
	prefillStalls bool
}

// flight is a request on its way through a server.
type flight struct {
	*request
	routed  routing.Request
	lease   *routing.Lease
	number  int // in the order of arrival
	arrived time.Duration
	ended   func() // may be nil

	cached    int           // tokens, as found when its prefill began
	stored    kvcache.Event // announces its new blocks, once they are prefilled
	lastBlock *block
	lastStep  float64 // the server's decode step that ends it
}

// An observer is told what a router would see of a server.
type observer interface {
	publish(events ...kvcache.Event)
	firstToken(f *flight)
	end(f *flight)
}

// server is a simulated engine. It prefills first in, first out, and meanwhile decodes in one batch.
type server struct {
	model
	cache    *cache
	running  *cache // holds the blocks of the running requests. If the cache bounds those, it is the cache.
	clock    *clock
	observer observer

	queue      []*flight     // the first is in prefill, unless it waits for room
	prefillEnd time.Duration // never, if none is
	batch      []*flight     // by lastStep
	steps      float64       // decode steps until stepsAt
	stepsAt    time.Duration
	changes    int // of the decode speed, each of which voids the timer that was set before
}

func newServer(m model, c *clock, o observer) *server {
	s := &server{model: m, cache: newCache(m.cacheBlocks), running: newCache(0), clock: c, observer: o, prefillEnd: never}
	if m.kvBound {
		s.running = s.cache
	}
	return s
}

func (s *server) accept(f *flight) {
	s.change(func() { s.queue = append(s.queue, f) })
}

// change decodes up to now, applies an event, and starts what can follow from it.
func (s *server) change(event func()) {
	if s.decoding() {
		s.steps += float64(s.clock.elapsed-s.stepsAt) / s.step()
	}
	s.stepsAt = s.clock.elapsed
	event()
	s.startPrefill()
	s.changes++
	if !s.decoding() {
		return
	}
	changes := s.changes
	s.clock.after(time.Duration(max(s.batch[0].lastStep-s.steps, 0)*s.step()), func() {
		if s.changes == changes {
			s.change(s.finishDecode)
		}
	})
}

func (s *server) decoding() bool {
	return len(s.batch) > 0 && (!s.prefillStalls || s.prefillEnd == never)
}

// step is the length of a decode step in nanoseconds.
func (s *server) step() float64 {
	if s.halfSpeedBatch == 0 {
		return float64(s.decodeStep)
	}
	return float64(s.decodeStep) * (1 + float64(len(s.batch))/float64(s.halfSpeedBatch))
}

func (s *server) startPrefill() {
	if s.prefillEnd != never || len(s.queue) == 0 {
		return
	}
	f := s.queue[0]
	if s.kvBound && len(s.batch) > 0 && !s.cache.fits(f.request) {
		return
	}
	f.cached = f.cachedTokens(s.cache.match(f.request))
	f.lastBlock, f.stored = s.running.acquire(f.request)
	evicted := s.running.evict()
	if s.kvBound {
		s.observer.publish(evicted)
	}
	takes := time.Duration(float64(f.input-f.cached) / s.prefillRate * float64(time.Second))
	s.prefillEnd = s.clock.elapsed + takes
	s.clock.after(takes, func() { s.change(s.finishPrefill) })
}

func (s *server) finishPrefill() {
	f := s.queue[0]
	s.queue, s.prefillEnd = s.queue[1:], never
	f.lastStep = s.steps + float64(f.output)
	i, _ := slices.BinarySearchFunc(s.batch, f, func(a, b *flight) int { return cmp.Compare(a.lastStep, b.lastStep) })
	s.batch = slices.Insert(s.batch, i, f)
	if s.kvBound {
		s.observer.publish(f.stored)
	} else {
		s.observer.publish(s.cache.store(f.request)...)
	}
	s.observer.firstToken(f)
}

func (s *server) finishDecode() {
	f := s.batch[0]
	s.batch = s.batch[1:]
	s.running.release(f.lastBlock)
	s.observer.end(f)
}

// gauges are a server's own figures, which a real router would have to estimate or scrape.
type gauges struct {
	queued  int // tokens of prefill left to do
	waiting int // requests whose prefill has not begun
	kvUsed  int // tokens held by running requests, shared blocks counted once
}

func (s *server) gauges() gauges {
	g, waiting := gauges{kvUsed: s.running.inUse() * workload.BlockSize}, s.queue
	if s.prefillEnd != never {
		g.queued, waiting = int((s.prefillEnd-s.clock.elapsed).Seconds()*s.prefillRate), waiting[1:]
	}
	g.waiting = len(waiting)
	for _, f := range waiting {
		g.queued += f.input - f.routed.Record.Prediction.Cached
	}
	return g
}
