package main

import (
	"slices"
	"time"

	"github.com/warmgate/warmgate/probes/workload"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// maxPending is the dispatcher's bound.
const maxPending = 8

// replica is what the router knows of a server, kept as the dispatcher keeps it.
type replica struct {
	id       int
	server   *server
	streamed bool // whether the router sees first tokens
	tally    *tally

	index        *kvcache.Index
	backlog      routing.Backlog
	pending      []*flight // the latest in flight with no first token seen
	load, active int
}

func newReplica(id int, m model, streamed bool, t *tally) *replica {
	index := kvcache.NewIndex()
	index.Reset(true)
	return &replica{id: id, server: newServer(m), streamed: streamed, tally: t, index: index}
}

func (r *replica) candidate(now time.Duration, req *request) routing.Candidate {
	blocks := r.index.Match(req.keys)
	// A prompt that waits for prefill is in no event yet, but will be cached before this one's turn.
	for _, f := range r.pending {
		blocks = kvcache.SharedPrefix(req.keys, f.keys, blocks)
	}
	cached := req.cachedTokens(blocks)
	return routing.Candidate{
		ID: r.id, Weight: 1, Load: r.load,
		Cached: cached, Uncached: req.input - cached,
		Queued: r.backlog.Queued(clock(now)), Active: r.active,
		Capacity: r.server.cacheBlocks * workload.BlockSize,
	}
}

func (r *replica) dispatch(now time.Duration, req *request, uncached int) {
	f := &flight{request: req, arrived: now, expected: uncached, ticket: r.backlog.Add(clock(now), uncached)}
	r.pending = append(r.pending[max(len(r.pending)+1-maxPending, 0):], f)
	r.load++
	r.active += f.input
	r.server.accept(f)
}

func (r *replica) firstToken(now time.Duration, f *flight, events []kvcache.Event) {
	r.index.Apply(events)
	if r.streamed {
		r.backlog.FirstToken(clock(now), f.ticket)
		r.settle(f)
	}
	r.tally.cached += f.cached
	r.tally.input += f.input
	r.tally.ttfts = append(r.tally.ttfts, (now - f.arrived).Seconds())
}

func (r *replica) end(now time.Duration, f *flight) {
	r.backlog.End(clock(now), f.ticket)
	r.settle(f)
	r.load--
	r.active -= f.input
	r.tally.latencies = append(r.tally.latencies, (now - f.arrived).Seconds())
}

func (r *replica) settle(f *flight) {
	r.pending = slices.DeleteFunc(r.pending, func(p *flight) bool { return p == f })
}

func clock(virtual time.Duration) time.Time { return time.Unix(0, 0).Add(virtual) }
