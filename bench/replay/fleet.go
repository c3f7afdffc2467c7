package main

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/probes/workload"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/kvcache"
	"github.com/warmgate/warmgate/routing/prompt"
)

// fleet is the production router in front of simulated servers, on a virtual clock.
type fleet struct {
	router   *routing.Router
	replicas []*replica
	encoder  traceEncoder
	now      time.Duration
	streamed bool // the router sees each first token
	tally    tally
}

// replica tells the router what one server does, as the proxy and the feed of KV events would.
type replica struct {
	fleet  *fleet
	server *server
	index  *kvcache.Index
}

func newFleet(m model, r rule) *fleet {
	f := &fleet{streamed: !r.unstreamed}
	options := routing.Options{Settings: routing.Settings{Routing: routing.ByExactCache}, Now: f.clock}
	if r.start != nil {
		options.NewPolicy = func() routing.Policy { return &rulePolicy{fleet: f, pick: r.start()} }
	}
	f.router = routing.New(options)
	var endpoints []routing.Endpoint
	for id := range m.replicas {
		routed := f.router.NewReplica(strconv.Itoa(id), strconv.Itoa(id))
		cache := routed.OpenCache(1, m.cacheBlocks*workload.BlockSize)
		cache.SetExact(routing.ExactConfig{APIs: map[inference.API]routing.Encoding{inference.Completions: {Encoder: &f.encoder}}})
		// In production, attestation shows the index its block size before the first request comes.
		index := cache.Indexes()[0]
		index.Apply([]kvcache.Event{{Type: kvcache.Stored, BlockSize: workload.BlockSize, Hashes: []uint64{0}}, {Type: kvcache.Cleared}})
		f.replicas = append(f.replicas, &replica{fleet: f, server: newServer(m), index: index})
		routed.Transport = f.replicas[id]
		endpoints = append(endpoints, routing.Endpoint{Replica: routed, Models: []routing.Model{{ID: "model"}}})
	}
	f.router.SetEndpoints(endpoints)
	return f
}

func (f *fleet) clock() time.Time { return time.Unix(0, 0).Add(f.now) }

// runUntil lets every server work up to the deadline.
func (f *fleet) runUntil(deadline time.Duration) {
	for _, r := range f.replicas {
		r.server.runUntil(deadline, r)
	}
	f.now = deadline
}

// send routes a request that arrives now.
func (f *fleet) send(r *request) {
	f.encoder.request = r
	routed := &routing.Request{API: inference.Completions}
	lease, err := f.router.Pick(context.Background(), routed)
	if err != nil {
		panic(err) // The replicas have no limits, and never fail.
	}
	lease.Target().Sent(f.clock())
	server := lease.Target().Replica.Transport.(*replica).server
	server.accept(&flight{request: r, lease: lease, arrived: f.now, expected: r.input - routed.Record.Prediction.Cached})
}

func (r *replica) firstToken(now time.Duration, request *flight, events []kvcache.Event) {
	f := r.fleet
	f.now = now
	r.index.Apply(events)
	if f.streamed {
		request.lease.Answering()
		request.lease.FirstToken(f.clock())
	}
	f.tally.cached += request.cached
	f.tally.input += request.input
	f.tally.ttfts = append(f.tally.ttfts, (now - request.arrived).Seconds())
}

func (r *replica) end(now time.Duration, request *flight) {
	f := r.fleet
	f.now = now
	request.lease.Done(routing.Outcome{Status: http.StatusOK})
	f.tally.latencies = append(f.tally.latencies, (now - request.arrived).Seconds())
}

// traceEncoder gives the tokens of the request that is being routed, since a trace has no text.
type traceEncoder struct{ request *request }

func (e *traceEncoder) Encode(_ context.Context, _ inference.API, _ []byte, into []uint32) (prompt.Tokens, error) {
	return prompt.Tokens{IDs: tokensOf(into, e.request.blocks, e.request.input), Whole: true}, nil
}

func (*traceEncoder) String() string { return "local" }

// rulePolicy has the router choose by another rule than its own.
type rulePolicy struct {
	fleet   *fleet
	pick    picker
	options []option
}

func (p *rulePolicy) Pick(candidates []routing.Candidate) int {
	p.options = p.options[:0]
	for i, c := range candidates { // Every replica is a candidate, in order.
		p.options = append(p.options, option{c, p.fleet.replicas[i].server.gauges()})
	}
	return p.pick(p.options)
}
