package proxy

import (
	"fmt"
	"io"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/proxy/http1"
)

const (
	// maxRewrittenWhole is the longest reply that is read whole to have its usage rewritten.
	maxRewrittenWhole = 32 << 10
	// These bound how long, and how much of, a decoder's stream is held back before its first text.
	maxHoldTime  = time.Second
	maxHoldBytes = 64 << 10
)

// answer is the reply that the client gets. This file sets it up, and relay.go passes it on.
type answer struct {
	forwarder *forwarder
	leg       *leg
	head      http1.Reply
	// held has been read from the leg but not relayed. If complete is set, it is the whole body.
	held     []byte
	complete bool
	// errorRecorded says that an error event in held has been counted against the replica.
	errorRecorded bool

	// Each piece passes through the rewriter, the observer and the remover, in that order.
	rewriter            openai.UsageRewriter
	observer            openai.Observer
	remover             openai.UsageRemover
	rewriting, removing bool

	out      io.Writer
	outErr   error
	progress progress
}

// reset discards what an earlier attempt has set up.
func (a *answer) reset() {
	*a = answer{forwarder: a.forwarder, observer: a.observer, rewriter: a.rewriter}
}

// from makes a leg's reply the answer, unless it is that already.
func (a *answer) from(l *leg) {
	if a.leg == l {
		return
	}
	if l != &a.forwarder.target {
		a.reset()
	}
	a.leg, a.head = l, l.conn.Reply
	a.observer.Reset(a.forwarder.request.route.API, a.head.Events)
	a.removing = a.removing && a.head.Events
	if a.removing {
		a.head.Length = min(a.head.Length, http1.Chunked)
	}
}

// fromMemory makes a reply that has been read whole the answer.
func (a *answer) fromMemory(l *leg, head http1.Reply, body []byte) {
	a.leg, a.head = l, head
	a.head.Length = int64(len(body))
	a.held, a.complete = body, true
	a.observer.Reset(a.forwarder.request.route.API, head.Events)
}

// plainHead is the head of a 200 that the router has made itself.
func plainHead(events bool) http1.Reply {
	contentType := "application/json"
	if events {
		contentType = "text/event-stream"
	}
	head, _ := http1.ParseReply(fmt.Appendf(nil, "HTTP/1.1 200\r\nContent-Type: %s\r\n\r\n", contentType)) // It is well formed.
	return head
}

// removeUsage has the answer lose a usage that the router has asked the engine for.
func (a *answer) removeUsage(engine inference.Engine) {
	a.removing = true
	a.remover.Reset(engine)
}

// rewriteUsage has a decoder's answer report the prefill's cache hits. A short
// unstreamed answer is rewritten at once, so that it keeps a Content-Length and takes one write.
func (a *answer) rewriteUsage(prefill inference.Usage) *failure {
	f := a.forwarder
	a.rewriter.Reset(f.request.route.API, a.head.Events, prefill)
	if a.head.Events || a.head.Length <= 0 || a.head.Length > maxRewrittenWhole {
		a.rewriting = true
		a.head.Length = min(a.head.Length, http1.Chunked)
		return nil
	}
	whole, idleLimit := &f.handoff.reply, f.settings.StreamIdleTimeout
	if err := whole.read(a.leg, idleLimit, true); err != nil {
		return a.leg.check(err, idleLimit)
	}
	a.fromMemory(a.leg, a.head, append(a.rewriter.Rewrite(whole.body), a.rewriter.Flush()...))
	return nil
}

// awaitText holds back the start of a decoder's stream, so that a failed transfer can still be retried. vLLM
// reports one under a 200, as an error event just after the role's, and TensorRT-LLM by cutting the stream.
func (a *answer) awaitText() *failure {
	l, idleLimit := a.leg, a.forwarder.settings.StreamIdleTimeout
	defer a.observer.Reset(a.forwarder.request.route.API, true) // The held bytes are observed again as they are relayed.
	texts := 0
	err := l.conn.Preview(func(p []byte) (more bool) {
		a.held = append(a.held, p...)
		texts = a.observer.Observe(p)
		return texts == 0 && !a.observer.Failed && !a.observer.Ended && len(a.held) < maxHoldBytes
	}, min(maxHoldTime, idleLimit), idleLimit)
	if err != nil {
		return l.check(err, idleLimit)
	}
	if !a.observer.Failed || texts > 0 {
		return nil
	}
	l.slot.RecordError(true)
	a.errorRecorded = true
	failed := l.failWithReply(causeStreamError)
	failed.Accepted = true
	return failed
}

// isStream reports whether the answer must be written without a length. Events may gain an error event of the router's.
func (a *answer) isStream() bool { return a.head.Length < 0 || a.head.Events && a.head.Length > 0 }
