package proxy

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/proxy/http1"
	"github.com/warmgate/warmgate/routing"
)

// progressGap keeps a replica's many streams from all writing to its state for every chunk.
const progressGap = 250 * time.Millisecond

// progress is how far an answer has got.
type progress struct {
	lastPiece, lastText, lastRecorded time.Time
	tokenGap                          func(time.Duration)
	texts                             int
	responseStored                    bool
}

// relay writes the answer's body to out, each piece as it arrives. After an
// error, the caller must end the client's connection so that the answer does not look whole.
func (a *answer) relay(out io.Writer) (outcome routing.Outcome, err error) {
	f := a.forwarder
	a.out = out
	a.progress.lastPiece = a.leg.sent
	err = a.copyBody()
	// With no framing, only the API's last event tells an end from a crash.
	if err == nil && a.head.Length == http1.UntilClose && a.head.Events && f.request.route.API != inference.Other && !a.observer.Ended {
		err = io.ErrUnexpectedEOF
	}
	if p := &a.progress; p.texts > 0 {
		a.leg.slot.RecordTexts(p.texts, p.lastText)
	}
	outcome.Status = a.head.Status
	if f.request.route.Encoding != openai.NoBody { // A stored response's tokens were counted when it was made.
		outcome.Usage = a.observer.Usage
	}
	// SDKs hang up on the last event, without waiting for the body's end.
	delivered := err == nil || a.observer.Ended && a.outErr == nil && f.clientGone()
	switch {
	case !delivered:
		outcome.Cause = a.broke(err)
	case a.observer.Failed:
		outcome.Cause = causeStreamError
		if !a.errorRecorded {
			a.leg.slot.RecordError(true)
		}
	}
	a.out = nil
	return outcome, err
}

func (a *answer) copyBody() (err error) {
	if held := a.held; len(held) > 0 {
		a.held = nil
		err = a.Receive(held, time.Now())
	}
	if err != nil || a.complete {
		return err
	}
	err = a.leg.conn.Relay(a, a.forwarder.settings.StreamIdleTimeout)
	if err == nil && a.rewriting {
		err = a.deliver(a.rewriter.Flush(), time.Now())
	}
	if a.removing && a.outErr == nil {
		// What the remover holds came from the engine, so the client gets it even if the stream has broken since.
		err = cmp.Or(err, a.write(a.remover.Flush()))
	}
	return err
}

// Receive implements upstream.Receiver.
func (a *answer) Receive(p []byte, now time.Time) error {
	a.progress.lastPiece = now
	if a.rewriting {
		p = a.rewriter.Rewrite(p)
	}
	return a.deliver(p, now)
}

func (a *answer) deliver(p []byte, now time.Time) error {
	f := a.forwarder
	texts := a.observer.Observe(p)
	if id := a.observer.ResponseID; id != "" && !a.progress.responseStored && !f.request.view.Unstored {
		a.progress.responseStored = true
		f.lease.StoreResponse(id)
	}
	if a.removing {
		p = a.remover.Remove(p)
	}
	if err := a.write(p); err != nil {
		return err
	}
	if texts > 0 && f.request.routed.Pin == nil {
		a.countTexts(texts, now)
	}
	return nil
}

func (a *answer) write(p []byte) error {
	if len(p) > 0 {
		_, a.outErr = a.out.Write(p)
	}
	return a.outErr
}

// countTexts takes the number of events with generated text that have just been relayed.
func (a *answer) countTexts(texts int, now time.Time) {
	f, p := a.forwarder, &a.progress
	p.texts += texts
	if p.lastText.IsZero() {
		p.lastText = now
		texts--
		f.lease.FirstToken(now)
		record := &f.request.routed.Record
		p.tokenGap = f.server.trace.FirstToken(record.Model, record.Replica, record.TTFT)
		if attempt := f.handoff.attempt; attempt != nil {
			attempt.Confirm()
		}
	}
	// Events that arrive together share the gap, so that the count stays one for each event.
	for range texts {
		p.tokenGap(now.Sub(p.lastText) / time.Duration(texts))
	}
	p.lastText = now
	if now.Sub(p.lastRecorded) > progressGap {
		p.lastRecorded = now
		a.leg.slot.RecordTexts(p.texts, now)
	}
}

// broke records why the answer ended early, and returns the cause.
func (a *answer) broke(err error) (cause string) {
	f := a.forwarder
	switch {
	case errors.Is(a.outErr, os.ErrDeadlineExceeded):
		return "client_stalled"
	case a.outErr != nil:
		return causeClientGone
	case f.clientGone():
		a.leg.slot.RecordAbandoned(a.progress.lastPiece)
		return causeClientGone
	}
	cut := inference.Errorf(http.StatusBadGateway, "stream_cut", "The engine's reply ended before it was complete.")
	if errors.Is(err, os.ErrDeadlineExceeded) {
		cut = inference.Errorf(http.StatusGatewayTimeout, causeTimeout, "The engine sent nothing for %s.", f.settings.StreamIdleTimeout)
	}
	switch {
	case a.leg.slot.Interrupted():
		cut = errStopped
	case a.leg.isAborted():
		cut = inference.Errorf(http.StatusBadGateway, causePrefill, "The prefill engine failed.")
	default:
		a.leg.slot.RecordReset(err)
	}
	if a.observer.BetweenEvents() {
		_ = a.write(cut.Event(f.request.route.API)) // The event only explains. The broken connection is the signal.
	}
	return cut.Code
}
