package dispatch

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/warmgate/warmgate/internal/http1"
	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/internal/upstream"
	"github.com/warmgate/warmgate/metrics"
)

// StatusClientGone is recorded, as nginx does, for a client that left before its reply began.
const StatusClientGone = 499

// Causes that several places give. The others are the codes of errors, where those are made.
const (
	causeClientGone   = "client_gone"
	causeNoReplica    = "no_ready_replica"
	causeUnknownModel = "model_not_found"
	causeTimeout      = "engine_timeout"
)

var errClientGone = openai.Errorf(StatusClientGone, causeClientGone, "The client closed its side of the connection.")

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
	ID        [24]byte // hexadecimal
	Arrived   time.Time
	Model     string
	Replica   string
	Policy    string // the one that chose the replica
	Predicted int    // cached tokens; -1 if caches did not count
	Attempts  int
	Status    int
	Cause     string // empty if all went well
	Usage     openai.Usage
	QueueWait time.Duration
	TTFT      time.Duration // zero unless a stream carried text
	Duration  time.Duration
}

// Exchange is one request's life: Begin, fill in Request, Start, Relay, and always End.
// It can then begin again, keeping its buffers.
type Exchange struct {
	Request
	Record
	abortState

	d        *Dispatcher
	settings *Settings
	claim    claim
	retrying retryState
	// A request of the router's own goes to one rank.
	probing   bool
	probeRank *target
	renamed   bool // the client used an alias, so the body's model is replaced

	// Held until letGo.
	seat
	conn *upstream.Conn

	head  []byte
	parts [5][]byte

	out        io.Writer
	outErr     error
	series     *metrics.Series
	observer   openai.Observer
	lastHeard  time.Time
	lastText   time.Time
	lastWork   time.Time
	remembered bool
}

// Begin readies x for a request that has just arrived, and gives it an id.
func (d *Dispatcher) Begin(x *Exchange, now time.Time) {
	*x = Exchange{d: d, settings: d.settings.Load(), head: x.head[:0], observer: x.observer, Header: x.Header[:0], ClientID: x.ClientID[:0]}
	x.Arrived, x.Predicted = now, -1
	var random [12]byte
	binary.LittleEndian.PutUint64(random[:], rand.Uint64())
	binary.LittleEndian.PutUint32(random[8:], rand.Uint32())
	hex.Encode(x.ID[:], random[:])
}

// Start admits the request and sends it, retrying as allowed, until there is a reply to relay or an error to send instead.
func (x *Exchange) Start() *openai.Error {
	err := x.Admit()
	for again := err == nil; again; {
		again, err = x.retry(x.attempt())
	}
	x.forgetBody() // No retry can follow.
	if x.replica != nil {
		x.Replica, x.Policy = x.replica.Name, x.policy
	}
	if x.target != nil {
		x.Predicted = x.cached
	}
	if err == nil {
		x.Status = x.conn.Reply.Status
	}
	return err
}

// Reply is the head of the engine's reply, after a successful Start.
func (x *Exchange) Reply() *http1.Reply { return &x.conn.Reply }

// Refuse records that err was sent in place of an engine's reply.
func (x *Exchange) Refuse(err *openai.Error) { x.Status, x.Cause = err.Status, err.Code }

// End completes the record, counts it and releases all that the request holds, however it went.
func (x *Exchange) End() {
	now := time.Now()
	x.Duration = now.Sub(x.Arrived)
	if x.Status >= http.StatusBadRequest {
		x.Cause = cmp.Or(x.Cause, statusCause(x.Status))
	}
	if !x.probing {
		x.count()
	}
	x.forgetBody()
	x.releaseConn(now)
	x.d.mu.Lock()
	defer x.d.mu.Unlock()
	x.d.decisions.close(x)
	x.vacate(now)
}

// forgetBody keeps x from holding the body, or what was made of it, while it streams or lies in a pool.
func (x *Exchange) forgetBody() {
	x.View.Body, x.View.Model, x.View.PreviousResponse, x.parts = nil, nil, nil, [5][]byte{}
	if survey := x.claim.survey; survey != nil {
		x.d.mu.Lock()
		x.started(survey)
		x.d.mu.Unlock()
		x.claim.survey = nil
		survey.release()
	}
}

// letGo releases a failed attempt's connection and seat.
func (x *Exchange) letGo(now time.Time) {
	x.releaseConn(now)
	x.d.mu.Lock()
	defer x.d.mu.Unlock()
	x.vacate(now)
}

func (x *Exchange) vacate(now time.Time) {
	if x.replica != nil {
		x.d.vacate(&x.seat, x.claim.survey, now)
	}
}

func (x *Exchange) releaseConn(now time.Time) {
	if x.conn != nil {
		x.onAbort(nil) // Before pooling, or a late abort would hit another request.
		x.conn.Release(now)
		x.conn = nil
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
