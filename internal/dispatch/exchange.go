package dispatch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/openai"
)

// statusClientGone is recorded, as nginx does, for a client that left before its reply began.
const statusClientGone = 499

// Causes that several places give. The others are the codes of errors, where those are made.
const (
	causeClientGone   = "client_gone"
	causeNoReplica    = "no_ready_replica"
	causeUnknownModel = "model_not_found"
	causePrefill      = "prefill_failed"
	causeTimeout      = "engine_timeout"
)

var errClientGone = inference.Errorf(statusClientGone, causeClientGone, "The client closed its side of the connection.")

// Request is what a caller wants sent. Its slices are not used after Start returns.
type Request struct {
	Route      *openai.Route
	Method     []byte
	Target     []byte // path and query, as the client wrote them
	Header     []byte // whole lines, each ending in CRLF
	View       openai.View
	ResponseID []byte // of the stored response that the path names
	Key        string // the name of the client's key; empty if the router takes none
	ClientID   []byte // the client's own id for it; this one is used until End
	Session    []byte // the value of the session header
}

// RouteName is the route as metrics and logs show it.
func (r *Request) RouteName() string {
	if r.Route == nil {
		return "(none)"
	}
	return r.Route.Name
}

// Record is what became of a request. It holds no prompt text and no secret.
type Record struct {
	ID          [24]byte // hexadecimal
	Arrived     time.Time
	Model       string
	Replica     string
	Prefill     string // the replica that prefilled, if another did
	Local       string // why a decoder did the prefill itself
	Policy      string // the one that chose the replica, or the prefill
	Predicted   int    // cached tokens; -1 if caches did not count
	Attempts    int
	Status      int
	Cause       string // empty if all went well
	Usage       inference.Usage
	QueueWait   time.Duration
	PrefillTime time.Duration
	HandoffTime time.Duration // from the prefill leg's end to a stream's first text
	TTFT        time.Duration // zero unless a stream carried text
	Duration    time.Duration
}

// Exchange is one request's life: Begin, fill in Request, Start, Relay, and always End.
// It can then begin again, keeping its buffers.
type Exchange struct {
	Request
	Record

	d        *Dispatcher
	settings *Settings
	claim    claim
	retrying retryState
	waits    abortState // of the request as a whole: in the queue, or tokenizing
	probed   *target    // set for a request of the router's own
	renamed  bool       // the client used an alias, so the body's model is replaced

	// main's reply is the client's.
	main, prefill leg
	handoff
	prefillEnded time.Time

	parts     [16][]byte
	bodyParts [3][]byte

	relayState
}

// Begin readies x for a request that has just arrived, and gives it an id.
func (d *Dispatcher) Begin(x *Exchange, now time.Time) {
	*x = Exchange{
		prefillReply: x.prefillReply, rewriter: x.rewriter,
		d: d, settings: d.settings.Load(), main: leg{head: x.main.head}, prefill: leg{head: x.prefill.head}, observer: x.observer, Header: x.Header[:0], ClientID: x.ClientID[:0],
	}
	x.Arrived, x.Predicted = now, -1
	var random [12]byte
	binary.LittleEndian.PutUint64(random[:], rand.Uint64())
	binary.LittleEndian.PutUint32(random[8:], rand.Uint32())
	hex.Encode(x.ID[:], random[:])
}

// Start admits the request and sends it, retrying as allowed, until there is a reply to relay or an error to send instead.
func (x *Exchange) Start() *inference.Error {
	err := x.Admit()
	for again := err == nil; again; {
		again, err = x.retry(x.attempt())
	}
	x.forgetBody() // No retry can follow.
	x.Replica = ""
	if x.main.replica != nil {
		x.Replica = x.main.replica.Name
	}
	if err == nil {
		x.readyReply()
	}
	return err
}

func (x *Exchange) take(p placement) {
	x.main.seat, x.prefill.seat, x.Local = p.main, p.prefill, p.local
}

// noteSeats records where an attempt goes.
func (x *Exchange) noteSeats() {
	routed := &x.main.seat
	x.Prefill, x.Predicted, x.PrefillTime, x.pair = "", -1, 0, (fleet.Pair{})
	if x.prefill.replica != nil {
		x.pair = fleet.Pair{Prefill: x.prefill.replica, Decoder: x.main.replica}
		routed, x.Prefill = &x.prefill.seat, x.prefill.replica.Name
	}
	x.Policy = routed.policy
	if routed.target != nil {
		x.Predicted = routed.cached
	}
	if x.Policy == policyResponse && x.main.replica.Role == config.Decode && x.Route.API == inference.Responses {
		x.Local = localResponse
	}
}

// wholeBody returns the body that engines get, in one piece.
func (x *Exchange) wholeBody() []byte {
	if x.renamed {
		return bytes.Join(x.View.AppendWithModel(nil, x.Model), nil)
	}
	return x.View.Body
}

// Refuse records that err was sent in place of an engine's reply.
func (x *Exchange) Refuse(err *inference.Error) { x.Status, x.Cause = err.Status, err.Code }

// End completes the record, counts it and releases all that the request holds, however it went.
func (x *Exchange) End() {
	if x.Status >= http.StatusBadRequest {
		x.Cause = cmp.Or(x.Cause, statusCause(x.Status))
	}
	grace := prefillGrace
	if x.Cause != "" {
		grace = 0
	}
	x.joinPrefill(grace)
	now := time.Now()
	x.Duration = now.Sub(x.Arrived)
	if x.TTFT > 0 && x.PrefillTime > 0 && x.pair.Prefill != nil {
		x.HandoffTime = max(x.Arrived.Add(x.TTFT).Sub(x.prefillEnded), 1)
	}
	if x.probed == nil {
		x.count()
	}
	x.forgetBody()
	x.d.release(&x.prefill, now)
	x.main.releaseConn(now)
	x.d.mu.Lock()
	defer x.d.mu.Unlock()
	x.d.decisions.close(x)
	if x.main.replica != nil {
		x.d.vacate(&x.main.seat, now)
	}
}

// forgetBody keeps x from holding the body, or what was made of it, while it streams or lies in a pool.
func (x *Exchange) forgetBody() {
	x.View.Body, x.View.Model, x.View.PreviousResponse, x.View.Salt = nil, nil, nil, nil
	x.parts, x.bodyParts = [16][]byte{}, [3][]byte{}
	if survey := x.claim.survey; survey != nil {
		x.d.mu.Lock()
		x.main.started()
		x.prefill.started()
		x.d.mu.Unlock()
		x.claim.survey = nil
		survey.release()
	}
}

func statusCause(status int) string {
	switch {
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		return "engine_busy"
	case status >= http.StatusInternalServerError:
		return "engine_error"
	default:
		return "engine_rejected"
	}
}
