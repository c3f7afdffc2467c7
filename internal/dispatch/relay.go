package dispatch

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/metrics"
	"github.com/warmgate/warmgate/proxy/http1"
)

// workReportGap keeps a replica's many streams from all writing to its state for every chunk.
const workReportGap = 250 * time.Millisecond

// relayState is what an exchange needs while its reply passes.
type relayState struct {
	reply     http1.Reply
	answer    []byte // the whole reply, if it is not to be read from the main leg
	opening   opening
	rewriting bool
	rewriter  openai.UsageRewriter

	out        io.Writer
	outErr     error
	series     *metrics.Series
	observer   openai.Observer
	lastHeard  time.Time
	lastText   time.Time
	lastWork   time.Time
	remembered bool
}

// Reply is the head of the reply, after a successful Start.
func (x *Exchange) Reply() *http1.Reply { return &x.reply }

// answerWith makes a body in hand the reply.
func (x *Exchange) answerWith(status int, body []byte, events bool) {
	contentType := "application/json"
	if events {
		contentType = "text/event-stream"
	}
	head := fmt.Appendf(nil, "HTTP/1.1 %d\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n", status, contentType, len(body))
	x.reply, _ = http1.ParseReply(head) // It is well formed.
	x.answer = append([]byte{}, body...)
}

func (x *Exchange) readyReply() {
	if x.answer == nil {
		x.reply = x.main.conn.Reply
	}
	x.Status, x.lastHeard = x.reply.Status, x.main.sent
	if x.rewriting = x.rewriting && x.Status == http.StatusOK; x.rewriting {
		x.rewriter.Reset(x.Route.API, x.reply.Events, x.prefillReply.observer.Usage)
		x.reply.Length = min(x.reply.Length, http1.Chunked)
	}
}

// Relay writes the reply's body to out, each piece as it arrives. After an error the
// caller must end the client's connection so that the reply does not look whole.
func (x *Exchange) Relay(out io.Writer) (err error) {
	reply := &x.reply
	x.out = out
	if x.probed == nil {
		x.series = x.d.metrics.Series(x.Model, x.Replica)
	}
	x.observer.Reset(x.Route.API, reply.Events)
	if x.answer != nil {
		err = x.deliver(x.answer, time.Now())
	} else {
		err = x.relayMain()
	}
	// With no framing, only the API's last event tells an end from a crash.
	if err == nil && reply.Length == http1.UntilClose && reply.Events && x.Route.API != inference.Other && !x.observer.Ended {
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
		x.Cause = causeStreamError
		if !x.opening.blamed {
			x.streamErred()
		}
	case x.Status < http.StatusMultipleChoices:
		now := time.Now()
		x.main.replica.Succeeded(now)
		if x.pair.Prefill != nil && x.TTFT == 0 {
			x.pair.Prefill.Succeeded(now)
		}
	}
	x.out = nil
	return err
}

func (x *Exchange) relayMain() (err error) {
	if held := x.opening.bytes; held != nil {
		x.opening.bytes = nil
		err = (*receiver)(x).Receive(held, time.Now())
	}
	if err == nil {
		err = x.main.conn.Relay((*receiver)(x), x.settings.StreamIdleTimeout)
	}
	if err == nil && x.rewriting {
		err = x.deliver(x.rewriter.Flush(), time.Now())
	}
	return err
}

func (x *Exchange) relayFailed(err error) {
	switch {
	case errors.Is(x.outErr, os.ErrDeadlineExceeded):
		x.Cause = "client_stalled"
	case x.outErr != nil || x.isAborted():
		x.Cause = causeClientGone
		if x.outErr == nil {
			x.abandoned(&x.main, x.lastHeard)
		}
	default:
		cut := inference.Errorf(http.StatusBadGateway, "stream_cut", "The engine's reply ended before it was complete.")
		if errors.Is(err, os.ErrDeadlineExceeded) {
			cut = inference.Errorf(http.StatusGatewayTimeout, causeTimeout, "The engine sent nothing for %s.", x.settings.StreamIdleTimeout)
		}
		if x.main.isAborted() {
			cut = inference.Errorf(http.StatusBadGateway, causePrefill, "The prefill engine failed.")
		} else {
			x.broke(&x.main, err)
		}
		x.Cause = cut.Code
		if x.observer.BetweenEvents() {
			_, _ = x.out.Write(cut.Event(x.Route.API)) // A courtesy: the broken connection is the signal.
		}
	}
}

type receiver Exchange

func (x *receiver) Receive(p []byte, now time.Time) error {
	x.lastHeard = now
	if x.rewriting {
		p = x.rewriter.Rewrite(p)
	}
	return (*Exchange)(x).deliver(p, now)
}

func (x *Exchange) deliver(p []byte, now time.Time) error {
	if len(p) == 0 {
		return nil
	}
	texts := x.observer.Observe(p)
	// Before the write, since the client may follow up as soon as it has the id.
	if id := x.observer.ResponseID; id != "" && !x.remembered && !x.View.Unstored {
		x.remembered = true
		x.rememberResponse(id, now)
	}
	if _, x.outErr = x.out.Write(p); x.outErr != nil || texts == 0 || x.probed != nil {
		return x.outErr
	}
	if x.lastText.IsZero() {
		x.TTFT, x.lastText, texts = now.Sub(x.Arrived), now, texts-1
		x.series.FirstToken(x.TTFT)
		x.d.firstToken(&x.main.seat, now)
		if x.pair.Prefill != nil {
			x.verdict.CompareAndSwap(undecided, byDecoder)
			x.pair.Prefill.Succeeded(now)
		}
	}
	// Events that arrive together share the gap, so the count stays one per event.
	for range texts {
		x.series.TokenGap(now.Sub(x.lastText) / time.Duration(texts))
	}
	x.lastText = now
	if now.Sub(x.lastWork) > workReportGap {
		x.lastWork = now
		x.main.replica.Working(now)
	}
	return nil
}
