package dispatch

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/warmgate/warmgate/internal/http1"
	"github.com/warmgate/warmgate/internal/openai"
)

// workReportGap keeps a replica's many streams from all writing to its state for every chunk.
const workReportGap = 250 * time.Millisecond

// Relay writes the reply's body to out, each piece as it arrives. After an error the
// caller must end the client's connection so that the reply does not look whole.
func (x *Exchange) Relay(out io.Writer) error {
	reply := x.Reply()
	if x.out = out; !x.probing {
		x.series = x.d.metrics.Series(x.Model, x.replica.Name)
	}
	x.observer.Reset(x.Route.API, reply.Events)
	err := x.conn.Relay((*receiver)(x), x.settings.StreamIdleTimeout)
	// With no framing, only the API's last event tells an end from a crash.
	if err == nil && reply.Length == http1.UntilClose && reply.Events && x.Route.API != openai.Other && !x.observer.Ended {
		err = io.ErrUnexpectedEOF
	}
	if x.Route.Encoding != openai.NoBody { // A stored response's tokens were counted when it was made.
		x.Usage = x.observer.Usage
	}
	// SDKs hang up on the last event, without waiting for the body's end.
	delivered := err == nil || x.observer.Ended && x.outErr == nil && x.isAborted()
	switch {
	case !delivered:
		x.relayFailed(err)
	case x.observer.Failed:
		x.Cause = "engine_stream_error"
		x.replica.Erred()
	case x.Status < http.StatusMultipleChoices:
		x.replica.Succeeded(time.Now())
	}
	x.out = nil
	return err
}

func (x *Exchange) relayFailed(err error) {
	switch {
	case errors.Is(x.outErr, os.ErrDeadlineExceeded):
		x.Cause = "client_stalled"
	case x.outErr != nil || x.isAborted():
		x.Cause = causeClientGone
		if x.outErr == nil {
			x.replica.Abandoned(x.lastHeard)
		}
	default:
		cut := openai.Errorf(http.StatusBadGateway, "stream_cut", "The engine's reply ended before it was complete.")
		if errors.Is(err, os.ErrDeadlineExceeded) {
			cut = openai.Errorf(http.StatusGatewayTimeout, causeTimeout, "The engine sent nothing for %s.", x.settings.StreamIdleTimeout)
		}
		x.Cause = cut.Code
		x.replica.Broke(err)
		if x.observer.BetweenEvents() {
			_, _ = x.out.Write(cut.Event(x.Route.API)) // A courtesy: the broken connection is the signal.
		}
	}
}

type receiver Exchange

func (x *receiver) Receive(p []byte, now time.Time) error {
	texts := x.observer.Observe(p)
	x.lastHeard = now
	// Before the write, since the client may follow up as soon as it has the id.
	if id := x.observer.ResponseID; id != "" && !x.remembered && !x.View.Unstored {
		x.remembered = true
		x.d.responses.remember(id, storedResponse{url: x.replica.Root, model: x.Model, key: x.Key})
	}
	if _, x.outErr = x.out.Write(p); x.outErr != nil || texts == 0 || x.probing {
		return x.outErr
	}
	if x.lastText.IsZero() {
		x.TTFT, x.lastText, texts = now.Sub(x.Arrived), now, texts-1
		x.series.FirstToken(x.TTFT)
		x.d.firstToken(&x.seat, now)
	}
	// Events that arrive together share the gap, so the count stays one per event.
	for range texts {
		x.series.TokenGap(now.Sub(x.lastText) / time.Duration(texts))
	}
	if x.lastText = now; now.Sub(x.lastWork) > workReportGap {
		x.lastWork = now
		x.replica.Working(now)
	}
	return nil
}
