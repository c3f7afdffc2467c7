package feed

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// emptyPollInterval is how often an empty poll is sent to the other routers, to show that the engine is still being
// polled.
const emptyPollInterval = 500 * time.Millisecond

var errNoPeerPolls = errors.New("no router passes them on")

// poller follows all ranks of a TensorRT-LLM engine. The engine gives each event out once, so one router polls it
// and sends the results to the others.
type poller struct {
	*Feed
	election Election
	client   engine.Client

	// These fields are used only while this router is the one that polls.
	decoders []rankDecoder
	keptOpen bool // the last poll left a connection for the next
}

type rankDecoder struct {
	engine.PollDecoder
	next uint64
}

// runPoller follows the engine until ctx ends.
func (f *Feed) runPoller(ctx context.Context) {
	p := poller{Feed: f, election: alone{}, client: f.cfg.Client}
	if f.cfg.Elect != nil {
		p.election = f.cfg.Elect(p.client.Root)
	}
	defer p.election.Close()
	// A lost connection is the only sign of a quick restart, so the polls get a connection that no other request
	// shares or replaces.
	if shared, ok := p.client.Transport.(*http.Transport); ok {
		own := shared.Clone()
		own.DisableKeepAlives = false
		own.IdleConnTimeout = 0
		defer own.CloseIdleConnections()
		p.client.Transport = own
	}
	for ctx.Err() == nil {
		p.receiveFromPeers(ctx)
		p.pollEngine(ctx)
	}
}

// receiveFromPeers applies the polls that another router sends, until this router is elected to poll.
func (p *poller) receiveFromPeers(ctx context.Context) {
	ticks := time.Tick(p.pollInterval)
	for lastReceived := time.Now(); ctx.Err() == nil && !p.election.Elected(); {
		select {
		case result := <-p.election.Shared():
			p.applyPoll(result)
			lastReceived = time.Now()
		case now := <-ticks:
			if now.Sub(lastReceived) > 2*p.pollTimeout {
				p.disconnect(errNoPeerPolls)
			}
		case <-ctx.Done():
		}
	}
	for range len(p.election.Shared()) {
		p.applyPoll(<-p.election.Shared())
	}
}

// pollEngine polls the engine for as long as this router is elected.
func (p *poller) pollEngine(ctx context.Context) {
	p.decoders = make([]rankDecoder, len(p.ranks))
	p.keptOpen = false
	for i, rank := range p.ranks {
		p.decoders[i].LikelyBlockSize = rank.index.BlockSize()
	}
	var lastSent time.Time
	retry := newBackoff()
	for ctx.Err() == nil && p.election.Elected() {
		result := p.poll(ctx)
		if ctx.Err() != nil {
			return
		}
		if len(result.Batches) > 0 || result.Interruption+result.Undecodable != "" || time.Since(lastSent) > emptyPollInterval {
			p.election.Share(result)
			lastSent = time.Now()
		}
		if p.applyPoll(result) {
			p.election.RecordGap()
		}
		if result.Unanswered || result.Undecodable != "" {
			retry.Wait(ctx)
		} else {
			retry.Reset()
			pause.For(ctx, p.pollInterval)
		}
	}
}

func (p *poller) poll(ctx context.Context) (result Poll) {
	var dialled atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(conn httptrace.GotConnInfo) { dialled.Store(!conn.Reused) }}
	ctx, cancel := context.WithTimeout(httptrace.WithClientTrace(ctx, trace), p.pollTimeout)
	defer cancel()
	events, closing, err := p.client.PollEvents(ctx)
	if errors.Is(err, engine.ErrUndecodable) {
		result.Undecodable = err.Error()
	} else if err != nil {
		result.Interruption = err.Error()
		result.Unanswered = true
	}
	if !result.Unanswered && p.keptOpen && dialled.Load() {
		result.Interruption = "the engine dropped its connection between two polls"
	}
	p.keptOpen = !result.Unanswered && !closing
	if result.Interruption != "" {
		clear(p.decoders)
	}
	for _, event := range events {
		result.Batches = append(result.Batches, p.decode(event))
	}
	return result
}

func (p *poller) decode(event engine.PolledEvent) Batch {
	batch := Batch{Rank: event.Rank, ID: event.ID}
	if !p.hasRank(event.Rank) {
		return batch
	}
	decoder := &p.decoders[event.Rank]
	if event.ID < decoder.next {
		*decoder = rankDecoder{}
	}
	decoder.next = event.ID + 1
	var err error
	if batch.Events, err = decoder.Decode(event); err != nil {
		batch.Undecodable = err.Error()
	}
	return batch
}

func (p *poller) hasRank(rank int) bool { return rank >= 0 && rank < len(p.ranks) }

// applyPoll applies a poll to the indexes, and reports whether any events before it were missed.
func (p *poller) applyPoll(result Poll) (missed bool) {
	if result.Interruption != "" {
		p.disconnect(errors.New(result.Interruption))
	}
	if result.Unanswered {
		return false
	}
	for _, rank := range p.ranks {
		if !rank.connected {
			rank.setState(true, "")
		}
		if result.Undecodable != "" {
			rank.nextKnown = false // The reply's event numbers were lost with it.
			rank.reject(errors.New(result.Undecodable))
		}
	}
	for _, batch := range result.Batches {
		missed = p.receive(batch) || missed
	}
	return missed
}

func (p *poller) disconnect(cause error) {
	for _, rank := range p.ranks {
		rank.disconnect(cause)
	}
}

func (p *poller) receive(batch Batch) (missed bool) {
	if !p.hasRank(batch.Rank) { // A request may be served by a rank that has no index.
		for _, rank := range p.ranks {
			rank.index.Apply([]kvcache.Event{{Type: kvcache.Inexact}})
		}
		return false
	}
	rank := p.ranks[batch.Rank]
	switch {
	case batch.ID < rank.next:
		rank.resetSequence(resetRestart)
	case batch.ID > rank.next && rank.nextKnown:
		missed = true
		rank.countGap()
	}
	var err error
	if batch.Undecodable != "" {
		err = errors.New(batch.Undecodable)
	}
	rank.apply(batch.ID, batch.Events, err)
	return missed
}
