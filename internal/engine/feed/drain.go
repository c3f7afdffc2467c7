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

// emptyPollGap is how often a poll with nothing in it is passed on, to show that the engine is followed.
const emptyPollGap = 500 * time.Millisecond

var errNotPassedOn = errors.New("no router passes them on")

// drainer follows all ranks of TensorRT-LLM, one poll at a time, whichever router makes it.
type drainer struct {
	*Feed
	turn   Turn
	client engine.Client

	// Of this router's own polls.
	readers  []rankReader
	keptOpen bool // the last poll left a connection for the next
}

type rankReader struct {
	engine.DrainDecoder
	next uint64
}

// drain follows the engine until ctx ends.
func (f *Feed) drain(ctx context.Context) {
	d := drainer{Feed: f, turn: alone{}, client: f.cfg.Client}
	if f.cfg.Turn != nil {
		d.turn = f.cfg.Turn(d.client.Root)
	}
	defer d.turn.Close()
	// A lost connection is the only sign of a quick restart, so no other request may share or replace it.
	if shared, ok := d.client.Transport.(*http.Transport); ok {
		own := shared.Clone()
		own.DisableKeepAlives, own.IdleConnTimeout = false, 0
		defer own.CloseIdleConnections()
		d.client.Transport = own
	}
	for ctx.Err() == nil {
		d.listen(ctx)
		d.read(ctx)
	}
}

// listen takes another router's polls until it is this one's turn.
func (d *drainer) listen(ctx context.Context) {
	look := time.Tick(d.pollPause)
	for heard := time.Now(); ctx.Err() == nil && !d.turn.Mine(); {
		select {
		case p := <-d.turn.Passed():
			d.take(p)
			heard = time.Now()
		case now := <-look:
			if now.Sub(heard) > 2*d.pollPatience {
				d.disconnect(errNotPassedOn)
			}
		case <-ctx.Done():
		}
	}
	for range len(d.turn.Passed()) {
		d.take(<-d.turn.Passed())
	}
}

// read polls the engine for as long as it is this router's turn.
func (d *drainer) read(ctx context.Context) {
	d.readers, d.keptOpen = make([]rankReader, len(d.ranks)), false
	for i, rank := range d.ranks {
		d.readers[i].LikelyBlockSize = rank.index.BlockSize()
	}
	var passed time.Time
	for retry := new(backoff); ctx.Err() == nil && d.turn.Mine(); {
		p := d.poll(ctx)
		if ctx.Err() != nil {
			return
		}
		if len(p.Batches) > 0 || p.Broke+p.Undecodable != "" || time.Since(passed) > emptyPollGap {
			d.turn.Pass(p)
			passed = time.Now()
		}
		if d.take(p) {
			d.turn.Missed()
		}
		if p.Unanswered || p.Undecodable != "" {
			retry.wait(ctx)
		} else {
			*retry = backoff{}
			pause.For(ctx, d.pollPause)
		}
	}
}

func (d *drainer) poll(ctx context.Context) (p Poll) {
	var dialled atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(conn httptrace.GotConnInfo) { dialled.Store(!conn.Reused) }}
	ctx, cancel := context.WithTimeout(httptrace.WithClientTrace(ctx, trace), d.pollPatience)
	defer cancel()
	events, closing, err := d.client.Drain(ctx)
	if errors.Is(err, engine.ErrUndecodable) {
		p.Undecodable = err.Error()
	} else if err != nil {
		p.Broke, p.Unanswered = err.Error(), true
	}
	if !p.Unanswered && d.keptOpen && dialled.Load() {
		p.Broke = "the engine dropped its connection between two polls"
	}
	d.keptOpen = !p.Unanswered && !closing
	if p.Broke != "" {
		clear(d.readers)
	}
	for _, event := range events {
		p.Batches = append(p.Batches, d.decode(event))
	}
	return p
}

func (d *drainer) decode(event engine.Drained) Batch {
	batch := Batch{Rank: event.Rank, ID: event.ID}
	if !d.hasRank(event.Rank) {
		return batch
	}
	reader := &d.readers[event.Rank]
	if event.ID < reader.next {
		*reader = rankReader{}
	}
	reader.next = event.ID + 1
	var err error
	if batch.Events, err = reader.Decode(event); err != nil {
		batch.Undecodable = err.Error()
	}
	return batch
}

func (d *drainer) hasRank(rank int) bool { return rank >= 0 && rank < len(d.ranks) }

// take applies a poll, and reports whether events before it were missed.
func (d *drainer) take(p Poll) (missed bool) {
	if p.Broke != "" {
		d.disconnect(errors.New(p.Broke))
	}
	if p.Unanswered {
		return false
	}
	for _, rank := range d.ranks {
		if !rank.connected {
			rank.report(true, "")
		}
		if p.Undecodable != "" {
			rank.placed = false // The numbers in the reply are lost with it.
			rank.reject(errors.New(p.Undecodable))
		}
	}
	for _, batch := range p.Batches {
		missed = d.receive(batch) || missed
	}
	return missed
}

func (d *drainer) disconnect(cause error) {
	for _, rank := range d.ranks {
		rank.disconnect(cause)
	}
}

func (d *drainer) receive(batch Batch) (missed bool) {
	if !d.hasRank(batch.Rank) { // A request may be served by a rank that has no index.
		for _, rank := range d.ranks {
			rank.index.Apply([]kvcache.Event{{Type: kvcache.Inexact}})
		}
		return false
	}
	rank := d.ranks[batch.Rank]
	if batch.ID < rank.next {
		rank.restart(brokeRestart)
	} else if missed = batch.ID > rank.next && rank.placed; missed {
		rank.countGap(false)
	}
	var err error
	if batch.Undecodable != "" {
		err = errors.New(batch.Undecodable)
	}
	rank.apply(batch.ID, batch.Events, err)
	return missed
}
