package kvcache

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/pause"
)

var errConnectionReplaced = errors.New("the engine dropped its connection between two polls")

// drainer follows all ranks of TensorRT-LLM, one poll at a time.
type drainer struct {
	*Feed
	client   engine.Client
	decoders []engine.DrainDecoder // by rank
	keptOpen bool                  // the last poll left a connection for the next
}

// drain polls until ctx ends.
func (f *Feed) drain(ctx context.Context) {
	d := drainer{Feed: f, client: f.cfg.Client, decoders: make([]engine.DrainDecoder, len(f.ranks))}
	// A lost connection is the only sign of a quick restart, so no other request may share or replace it.
	if shared, ok := d.client.Transport.(*http.Transport); ok {
		own := shared.Clone()
		own.DisableKeepAlives, own.IdleConnTimeout = false, 0
		defer own.CloseIdleConnections()
		d.client.Transport = own
	}
	for retry := new(backoff); ctx.Err() == nil; {
		if d.poll(ctx) {
			*retry = backoff{}
			pause.For(ctx, f.pollPause)
		} else {
			retry.wait(ctx)
		}
	}
}

func (d *drainer) poll(ctx context.Context) (ok bool) {
	var dialled atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(conn httptrace.GotConnInfo) { dialled.Store(!conn.Reused) }}
	request, cancel := context.WithTimeout(httptrace.WithClientTrace(ctx, trace), d.pollPatience)
	defer cancel()
	events, closing, err := d.client.Drain(request)
	if ctx.Err() != nil {
		return false
	}

	answered := err == nil || errors.Is(err, engine.ErrUndecodable)
	if !answered {
		d.disconnect(err)
	} else if d.keptOpen && dialled.Load() {
		d.disconnect(errConnectionReplaced)
	}
	if d.keptOpen = answered && !closing; !answered {
		return false
	}
	for _, rank := range d.ranks {
		if !rank.connected {
			rank.report(true, "")
		}
		if err != nil {
			rank.placed = false // The numbers in the reply are lost with it.
			rank.reject(err)
		}
	}
	for _, event := range events {
		d.receive(event)
	}
	return err == nil
}

func (d *drainer) disconnect(cause error) {
	clear(d.decoders)
	for _, rank := range d.ranks {
		rank.disconnect(cause)
	}
}

func (d *drainer) receive(event engine.Drained) {
	if event.Rank < 0 || event.Rank >= len(d.ranks) { // A request may be served by a rank that has no index.
		for _, rank := range d.ranks {
			rank.index.Apply([]engine.Event{{Type: engine.Inexact}})
		}
		return
	}
	rank, decoder := d.ranks[event.Rank], &d.decoders[event.Rank]
	switch {
	case event.ID < rank.next:
		*decoder = engine.DrainDecoder{}
		rank.restart(brokeRestart)
	case event.ID > rank.next && rank.placed:
		rank.countGap(false)
	}
	events, err := decoder.Decode(event)
	rank.apply(event.ID, events, err)
}
