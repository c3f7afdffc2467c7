package dispatch

import (
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/pd"
)

// Why a decoder does the prefill itself.
const (
	localCached      = "cached"
	localNoPrefill   = "no_prefill"
	localUnsupported = "unsupported_request"
	localNoHandoff   = "handoff_missing"
	localResponse    = "stored_response"
)

const (
	// maxPrefillReply is room for the token ids of the longest prompts.
	maxPrefillReply = 64 << 20
	maxWholeReply   = 32 << 10
	// prefillGrace is how long a concurrent prefill's reply may trail the decoder's. Closing it early can abort a transfer.
	prefillGrace = time.Second
)

var splitAPIs = map[inference.API]pd.API{
	inference.Chat: pd.Chat, inference.Completions: pd.Completions, inference.Responses: pd.Responses, inference.Messages: pd.Messages,
}

// handoff is the state of an attempt that has two legs.
type handoff struct {
	pair         fleet.Pair // zero unless a handoff is under way
	concurrent   bool
	prefillReply collector
	// pending carries the outcome of a concurrent prefill leg. Until that is received, the leg is not this goroutine's.
	pending chan prefillOutcome
	// verdict says which of two concurrent legs has settled the attempt. Only the first to do so counts.
	verdict atomic.Int32
}

const (
	undecided = iota
	byDecoder // it has shown that it has the prompt's blocks, or it has failed
	byPrefill // it has failed first
)

type prefillOutcome struct {
	failure *failure
	refused bool // it answered 4xx, and that reply is unread
	took    time.Duration
}

// attempt sends the request to its seats. It returns nil if x.main has the reply to relay.
func (x *Exchange) attempt() *failure {
	x.Attempts++
	x.opening = opening{}
	x.noteSeats()
	x.rearm(&x.main)
	if x.prefill.replica == nil {
		body := append(x.bodyParts[:0], x.View.Body)
		if x.renamed {
			body = x.View.AppendWithModel(body[:0], x.Model)
		}
		return x.send(&x.main, pd.Leg{Body: body}, x.settings.FirstByteTimeout)
	}
	x.rearm(&x.prefill)
	facts := x.prefill.facts
	request := &pd.Request{
		API: splitAPIs[x.Route.API], Body: x.wholeBody(), Nonce: rand.Uint64(), Key: x.settings.HandoffKey,
		PrefillHost: facts.Hostname, BootstrapPort: facts.BootstrapPort, Anonymous: facts.RefusesID.Load(),
	}
	request.PrefillRank, request.PrefillRanks = x.rankOf(&x.prefill)
	if x.concurrent = facts.Protocol.Traits().Concurrent; x.concurrent {
		return x.sendAtOnce(facts.Protocol, request)
	}
	return x.sendInTurn(facts.Protocol, request)
}

func (x *Exchange) sendInTurn(protocol pd.Protocol, request *pd.Request) *failure {
	defer x.prefillReply.trim()
	p := &x.prefill
	outcome := x.readPrefill(x.send(p, protocol.Prefill(request), x.settings.PrefillTimeout), true)
	if outcome.refused {
		return x.prefillRefused(request)
	}
	if outcome.failure != nil {
		return outcome.failure
	}
	next, err := protocol.Decode(request, x.prefillReply.body)
	x.PrefillTime, x.prefillEnded = outcome.took, time.Now()
	p.replica.NoteHandoff(err)
	if next.Answer != nil {
		x.pair = fleet.Pair{}
		x.keepOnly(p)
		x.answerWith(http.StatusOK, next.Answer, next.Streamed)
		return nil
	}
	if err != nil && x.settings.RefuseFallback {
		f := p.failWith(http.StatusBadGateway, localNoHandoff, "The prefill's reply has no handoff parameters.")
		f.accepted, f.detail = true, err
		return f
	}
	p.replica.Lend()
	defer p.replica.Reclaim()
	x.d.release(p, x.prefillEnded)
	x.rewriting = err == nil
	if err != nil {
		x.Local, x.pair = localNoHandoff, fleet.Pair{}
	}
	f := x.send(&x.main, next.Leg, x.settings.FirstByteTimeout)
	if f == nil && x.rewriting {
		f = x.rewriteWhole()
	}
	if f == nil && x.pair.Prefill != nil {
		f = x.awaitText()
	}
	if f != nil && !f.stale {
		f.harmless = false // A retry repeats the prefill.
	}
	return f
}

// rewriteWhole reads and rewrites a short unstreamed reply, so that it keeps a Content-Length and takes one write.
func (x *Exchange) rewriteWhole() *failure {
	reply, truth, whole := x.main.conn.Reply, x.prefillReply.observer.Usage, &x.prefillReply
	if reply.Status != http.StatusOK || reply.Events || reply.Length <= 0 || reply.Length > maxWholeReply {
		return nil
	}
	whole.body = whole.body[:0]
	if err := x.main.conn.Relay((*bodyCollector)(whole), x.settings.StreamIdleTimeout); err != nil {
		return x.judge(&x.main, err, x.settings.StreamIdleTimeout)
	}
	x.rewriter.Reset(x.Route.API, false, truth)
	x.answer = append(x.rewriter.Rewrite(whole.body), x.rewriter.Flush()...)
	x.reply, x.rewriting = reply, false
	x.reply.Length = int64(len(x.answer))
	return nil
}

// prefillRefused makes a prefill's 4xx the client's, unless the fault is a field of the router's own.
func (x *Exchange) prefillRefused(request *pd.Request) *failure {
	p := &x.prefill
	if p.facts.Kind != inference.TRTLLM || request.Anonymous || p.conn.Reply.Status != http.StatusBadRequest {
		x.keepOnly(p)
		return nil
	}
	if err := x.prefillReply.collect(p, x.Route.API, x.settings.PrefillTimeout, true); err != nil {
		return x.judge(p, err, x.settings.PrefillTimeout)
	}
	body := x.prefillReply.body
	if pd.RefusesID(body) {
		p.facts.RefusesID.Store(true)
		f := p.failWith(http.StatusBadGateway, "older_protocol", "The prefill does not know disagg_request_id.")
		f.stale, f.harmless = true, true
		return f
	}
	x.keepOnly(p)
	x.answerWith(http.StatusBadRequest, body, false)
	return nil
}

// sendAtOnce writes the prefill leg first, so that a prefill that is down leaves no decoder waiting.
func (x *Exchange) sendAtOnce(protocol pd.Protocol, request *pd.Request) *failure {
	p, timeout := &x.prefill, x.settings.PrefillTimeout
	parts, f := x.prepare(p, protocol.Prefill(request))
	if f != nil {
		return f
	}
	p.conn.Write(parts, p.sent, timeout)
	x.verdict.Store(undecided)
	pending := make(chan prefillOutcome, 1)
	x.pending = pending
	go func() {
		outcome := x.readPrefill(x.judge(p, p.conn.Await(), timeout), false)
		if (outcome.failure != nil || outcome.refused) && x.verdict.CompareAndSwap(undecided, byPrefill) {
			x.main.Abort() // It would wait five minutes for blocks that will not come.
		} else {
			x.d.release(p, time.Now())
		}
		pending <- outcome
	}()

	next, _ := protocol.Decode(request, nil) // With no reply to read, it cannot fail.
	if f = x.send(&x.main, next.Leg, x.settings.FirstByteTimeout); f == nil {
		f = x.awaitText()
	}
	good := f == nil && x.main.conn.Reply.Status < http.StatusBadRequest
	if !good || !x.main.conn.Reply.Events { // A stream shows that it has the blocks by its first text.
		x.verdict.CompareAndSwap(undecided, byDecoder)
	}
	if x.verdict.Load() != byPrefill {
		if !good {
			x.joinPrefill(0)
		}
		return f
	}
	outcome := x.joinPrefill(0)
	if outcome.refused {
		x.keepOnly(p)
	}
	return outcome.failure
}

// joinPrefill takes a concurrent prefill leg back, cancelling it if it runs on for longer than grace.
func (x *Exchange) joinPrefill(grace time.Duration) (outcome prefillOutcome) {
	if x.pending == nil {
		return outcome
	}
	var giveUp <-chan time.Time
	// A prefill that has failed is on its way out, and its reply must stay readable.
	x.verdict.CompareAndSwap(undecided, byDecoder)
	if len(x.pending) == 0 && x.verdict.Load() != byPrefill {
		giveUp = time.After(grace)
	}
	select {
	case outcome = <-x.pending:
	case <-giveUp:
		x.prefill.Abort()
		outcome = <-x.pending
	}
	x.pending = nil
	if outcome.took > 0 {
		x.PrefillTime, x.prefillEnded = outcome.took, x.prefill.sent.Add(outcome.took)
	}
	return outcome
}

// readPrefill reads a prefill leg's reply to its end, and counts the leg.
func (x *Exchange) readPrefill(f *failure, keep bool) prefillOutcome {
	p, reply := &x.prefill, &x.prefillReply
	if f != nil || p.conn.Reply.Status >= http.StatusBadRequest {
		return prefillOutcome{failure: f, refused: f == nil}
	}
	if err := reply.collect(p, x.Route.API, x.settings.PrefillTimeout, keep); err != nil {
		return prefillOutcome{failure: x.judge(p, err, x.settings.PrefillTimeout)}
	}
	if reply.observer.Failed {
		p.replica.Erred()
		f := p.failWith(http.StatusBadGateway, causePrefill, "The prefill engine reported an error.")
		f.accepted = true
		return prefillOutcome{failure: f}
	}
	now := time.Now()
	p.replica.Working(now) // It has succeeded only once its decoder has.
	x.d.firstToken(&p.seat, now)
	if x.probed == nil {
		series := x.d.metrics.Series(x.Model, p.replica.Name)
		series.Prefilled(now.Sub(p.sent))
		p.countPrediction(series, reply.observer.Usage, true)
	}
	return prefillOutcome{took: max(now.Sub(p.sent), 1)}
}

// keepOnly makes l the main leg, and cancels the other.
func (x *Exchange) keepOnly(l *leg) {
	now := time.Now()
	x.rewriting = false
	if l == &x.main {
		x.d.release(&x.prefill, now)
		return
	}
	x.d.release(&x.main, now)
	x.opening = opening{}
	l.onAbort(nil)
	x.main.seat, x.main.conn, x.main.sent = l.seat, l.conn, l.sent
	l.seat, l.conn = seat{}, nil
	x.rearm(&x.main)
	if x.main.conn != nil {
		x.main.onAbort(x.main.conn)
	}
}
