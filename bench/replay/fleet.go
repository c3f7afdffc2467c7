package main

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/probes/workload"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/kvcache"
	"github.com/warmgate/warmgate/routing/prompt"
)

// reportInterval is how often the routers of a cluster tell each other what they do.
const reportInterval = 50 * time.Millisecond

// fleet is production routers in front of simulated servers, on a virtual clock.
type fleet struct {
	clock
	rule     rule
	routers  []*routing.Router
	replicas []*replica
	encoder  traceEncoder
	body     []byte   // the buffer of a request
	tokens   []uint32 // the buffer of an event
	tally    tally

	// Each call of Pick has a goroutine, which sends nil here if the router holds the request, and the request once it is placed.
	picked chan *flight
	sent   int
	held   []*flight
	ctx    context.Context
	stop   context.CancelFunc // ends the holds
}

// replica tells the routers what one server does, as the proxy and the feed of KV events would.
type replica struct {
	fleet   *fleet
	server  *server
	indexes []*kvcache.Index
}

func newFleet(m model, r rule) *fleet {
	f := &fleet{rule: r, picked: make(chan *flight)}
	f.ctx, f.stop = context.WithCancel(context.Background())
	for range m.replicas {
		added := &replica{fleet: f}
		added.server = newServer(m, &f.clock, added)
		f.replicas = append(f.replicas, added)
	}
	for range max(r.routers, 1) {
		f.addRouter(m)
	}
	if len(f.routers) > 1 {
		f.exchangeReports(make([]routing.PeerLoad, len(f.routers)*len(f.routers)))
	}
	return f
}

func (f *fleet) addRouter(m model) {
	options := routing.Options{Now: f.now, After: f.afterForRouter}
	options.Settings = routing.Settings{Routing: routing.ByExactCache, QueueSize: 1 << 20, MaxHold: f.rule.maxHold}
	if f.rule.byPrefix {
		options.Settings.Routing = routing.ByPrefix
	}
	if f.rule.start != nil {
		options.NewPolicy = func() routing.Policy { return &rulePolicy{fleet: f, pick: f.rule.start()} }
	}
	router := routing.New(options)
	var endpoints []routing.Endpoint
	for id, r := range f.replicas {
		routed := router.NewReplica(strconv.Itoa(id), strconv.Itoa(id))
		routed.Transport = r.server
		cache := routed.OpenCache(1, m.cacheBlocks*workload.BlockSize)
		cache.SetExact(routing.ExactConfig{APIs: map[inference.API]routing.Encoding{inference.Completions: {Encoder: &f.encoder}}})
		// In production, attestation shows the index its block size before the first request comes.
		index := cache.Indexes()[0]
		index.Apply([]kvcache.Event{{Type: kvcache.Stored, BlockSize: workload.BlockSize, Hashes: []uint64{0}}, {Type: kvcache.Cleared}})
		r.indexes = append(r.indexes, index)
		endpoints = append(endpoints, routing.Endpoint{Replica: routed, Models: []routing.Model{{ID: "model"}}})
	}
	router.SetEndpoints(endpoints)
	f.routers = append(f.routers, router)
}

// exchangeReports does a cluster's gossip, now and at each interval.
func (f *fleet) exchangeReports(peers []routing.PeerLoad) {
	for i, from := range f.routers {
		delta, _ := from.TakeDelta()
		loads := from.Loads()
		for j, to := range f.routers {
			if i != j {
				to.Apply(delta)
				to.SetPeerLoad(&peers[i*len(f.routers)+j], loads)
			}
		}
	}
	f.after(reportInterval, func() { f.exchangeReports(peers) })
}

// afterForRouter runs a router's timer, and then sends on the requests that it has stopped holding.
func (f *fleet) afterForRouter(wait time.Duration, run func()) {
	f.after(wait, func() {
		run()
		released := len(f.held)
		for _, router := range f.routers {
			released -= router.Held()
		}
		placed := make([]*flight, released)
		for i := range placed {
			placed[i] = <-f.picked
		}
		slices.SortFunc(placed, func(a, b *flight) int { return cmp.Compare(a.number, b.number) })
		for _, request := range placed {
			f.held = slices.DeleteFunc(f.held, func(other *flight) bool { return other == request })
			f.dispatch(request)
		}
	})
}

// runUntil does all that happens up to and including the deadline.
func (f *fleet) runUntil(deadline time.Duration) {
	for f.step(deadline) {
	}
	f.elapsed = deadline
}

// send routes a request that arrives now, through the routers in turn. Unless it is nil, ended runs after the answer.
func (f *fleet) send(r *request, ended func()) {
	f.sent++
	f.encoder.request = r
	request := &flight{request: r, number: f.sent, arrived: f.elapsed, ended: ended}
	request.routed = routing.Request{API: inference.Completions, OnHold: func(held bool) {
		if held {
			f.picked <- nil
		}
	}}
	if f.rule.byPrefix {
		f.body = bodyOf(f.body, r)
		request.routed.Body = f.body
	}
	router := f.routers[f.sent%len(f.routers)]
	go func() {
		var err error
		request.lease, err = router.Pick(f.ctx, &request.routed)
		switch {
		case f.ctx.Err() != nil:
		case err != nil:
			panic(err) // The replicas have no limits, and never fail.
		default:
			f.picked <- request
		}
	}()
	if <-f.picked == nil {
		f.held = append(f.held, request)
		return
	}
	f.dispatch(request)
}

func (f *fleet) dispatch(request *flight) {
	target := request.lease.Target()
	target.Sent(f.now())
	target.Replica.Transport.(*server).accept(request)
}

func (r *replica) publish(events ...kvcache.Event) {
	for i := range events {
		if e := &events[i]; e.Type == kvcache.Stored {
			r.fleet.tokens = tokensOf(r.fleet.tokens, e.Hashes, len(e.Hashes)*e.BlockSize)
			e.Tokens = r.fleet.tokens
		}
	}
	for _, index := range r.indexes {
		index.Apply(events)
	}
}

func (r *replica) firstToken(request *flight) {
	f := r.fleet
	if !f.rule.unstreamed {
		request.lease.Answering()
		request.lease.FirstToken(f.now())
	}
	f.tally.cached += request.cached
	f.tally.input += request.input
	f.tally.ttfts = append(f.tally.ttfts, (f.elapsed - request.arrived).Seconds())
}

func (r *replica) end(request *flight) {
	f := r.fleet
	usage := inference.Usage{Reported: true, Prompt: request.input, Completion: request.output, HasCached: true, Cached: request.cached}
	request.lease.Done(routing.Outcome{Status: http.StatusOK, Usage: usage})
	f.tally.latencies = append(f.tally.latencies, (f.elapsed - request.arrived).Seconds())
	if request.ended != nil {
		request.ended()
	}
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
