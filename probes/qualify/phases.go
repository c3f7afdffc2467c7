package qualify

import (
	"context"
	"slices"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	fleets "github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/probes/internal/client"
	"github.com/warmgate/warmgate/probes/internal/testbed"
)

const (
	minMainRequests   = 6
	minPrefix         = 256 // tokens
	eventsBeforeBreak = 4   // enough for some text to have come
	// A stream that will be interrupted must be too long to end first. The second length is for an unknown context
	// length.
	longAnswer, defaultLongAnswer = 8192, 1024
)

// holder is the index of the worker that gets the shared prefix. It is the last, since a router that knew nothing
// about the cache would pick the first.
func (t *trial) holder() int { return len(t.candidates) - 1 }

// freshPrefix returns a new prefix that spans several blocks, even a hybrid model's large ones.
func (t *trial) freshPrefix() string {
	tokens := minPrefix
	for _, w := range t.candidates {
		tokens = max(tokens, 4*w.Cache.BlockSize)
	}
	if room := t.contextLength(); room > 0 {
		tokens = min(tokens, room/2)
	}
	return client.FreshPrefix(tokens)
}

// contextLength is the shortest that any worker reports, or 0 if none reports one.
func (t *trial) contextLength() (least int) {
	for _, w := range t.workers {
		if length := w.Settings.Int(engine.ContextLength); length > 0 && (least == 0 || length < least) {
			least = length
		}
	}
	return least
}

// seed puts a fresh prefix on the nth worker without going through the router, so that the router can learn where it
// is only from the engine's events.
func (p *routingRun) seed(ctx context.Context, why phase, n int) (prefix string) {
	stored := func() (blocks int64, size int) {
		if cache := p.replica(p.candidates[n].Name).Cache; cache != nil {
			return cache.StoredBlocks, cache.BlockSize
		}
		return 0, 0
	}
	prefix = p.freshPrefix()
	before, _ := stored()
	r := p.direct(ctx, p.routing, why, n, p.chat(prefix, false))
	p.countPrompt(ctx, r)
	if p.routing == exact {
		tokens := r.Answer().Usage.Prompt
		testbed.Until(ctx, p.timeout()/3, pollInterval, func() bool {
			now, size := stored()
			return int(now-before)*size >= tokens/2
		})
	}
	return prefix
}

// countedPhases runs the warm-up, cold, main and negative phases, and returns the prefix that they shared.
func (p *routingRun) countedPhases(ctx context.Context) (shared string) {
	p.doing("warm-up")
	counters := p.readCounters(ctx, "", nil, 0)
	shared = p.seed(ctx, warmUp, p.holder())
	p.send(ctx, request{Phase: cold}, p.chat(p.freshPrefix(), false))
	counters = p.readCounters(ctx, beforeMain, counters, 2)

	p.doing("main phase")
	// The number of requests is rounded up, so that every worker can get an equal share.
	requests := (max(minMainRequests, len(p.decoders)) + len(p.candidates) - 1) / len(p.candidates) * len(p.candidates)
	for i := range requests {
		p.send(ctx, request{Phase: mainPhase, Workers: []string{p.candidates[p.holder()].Name}}, p.chat(shared, i%2 == 1))
	}
	p.readCounters(ctx, afterMain, counters, requests)

	unknown := p.chat("", false)
	unknown.Model = "no-such-model-" + client.Nonce()
	p.send(ctx, request{Phase: negative}, unknown)
	return shared
}

// outage runs the survivor and recovery phases. It cuts off one worker of each role that has at least two.
func (p *routingRun) outage(ctx context.Context, shared string) {
	var lost []string
	for _, role := range [][]testbed.Worker{p.candidates, p.decoders} {
		if len(role) > 1 {
			lost = append(lost, role[len(role)-1].Name)
		}
	}
	if len(lost) == 0 {
		return
	}
	p.doing("cutting a worker off")
	for _, name := range lost {
		p.recorders[name].CutOff(true)
		for i := range 2 {
			p.send(ctx, request{Phase: survivor, Workers: []string{name}}, p.chat(shared, i == 1))
		}
		// If the worker came back before the router had noticed the outage, its ejection could fall in the next phase.
		checks := time.Duration(p.Setup.Config.HealthFailures) * healthInterval
		testbed.Until(ctx, checks+p.timeout(), pollInterval, func() bool { return p.replica(name).State != fleets.Ready })
		p.recorders[name].CutOff(false)
		if !p.awaitRouter(ctx, true) {
			return
		}
	}

	p.doing("recovery")
	defer p.router.PauseAttestation()()
	each := max(2, (len(p.decoders)+len(p.candidates)-1)/len(p.candidates))
	next := p.seed(ctx, reseed, 0)
	for n := range p.candidates {
		// Prefixes are seeded only one worker ahead. In a large and busy fleet, the first would otherwise be evicted
		// before the last was placed.
		prefix := next
		if n+1 < len(p.candidates) {
			next = p.seed(ctx, reseed, n+1)
		}
		// One worker's requests are sent in a row, so that round-robin cannot look like following the prefix.
		for i := range each {
			p.send(ctx, request{Phase: recovery, Workers: []string{p.candidates[n].Name}}, p.chat(prefix, i%2 == 1))
		}
	}
}

// brokenStreams has the client leave one stream, and a worker break another.
func (p *routingRun) brokenStreams(ctx context.Context) {
	p.doing("cancel and cut")
	limit := defaultLongAnswer
	if room := p.contextLength(); room > 0 {
		limit = min(longAnswer, room/2)
	}
	endless := func() client.Chat {
		chat := p.chat("", true)
		chat.Text = "Note " + client.Nonce() + ". Count from one to ten thousand, in words."
		chat.Members = map[string]any{"max_tokens": limit}
		if !slices.ContainsFunc(p.workers, func(w testbed.Worker) bool { return w.Kind == inference.Generic }) {
			chat.Members["ignore_eos"] = true
		}
		return chat
	}
	before := p.idleCounters(ctx)
	began := time.Now()
	reached := p.send(ctx, request{Phase: cancel, Limit: limit}, endless())
	for _, w := range p.responders() {
		if slices.Contains(reached, w.Name) {
			p.watchStop(ctx, w, before[w.Name], limit, time.Since(began))
		}
	}
	p.send(ctx, request{Phase: cut, Limit: limit}, endless())
}
