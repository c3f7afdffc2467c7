package dispatch

import (
	"crypto/tls"
	"errors"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/pd"
	"github.com/warmgate/warmgate/proxy/upstream"
)

// staleWindow is how soon after a write a pooled connection must end to look closed for being idle.
const staleWindow = time.Second

// leg is a request's dealings with one replica. Its seat and connection are held until release.
type leg struct {
	seat
	abortState
	conn *upstream.Conn
	head []byte
	sent time.Time
}

// failure is an attempt that another might better.
type failure struct {
	leg      *leg
	cause    string
	reply    *inference.Error // for the client if no retry follows; nil to relay the engine's own
	accepted bool             // the engine may have begun work on the request
	harmless bool             // a retry adds no load, so neither the count nor the budget applies
	stale    bool             // the replica was not at fault, so the same one will do
	detail   error
	// prefill is set for a decoder's failure that this prefill may have caused.
	prefill *fleet.Replica
}

func (l *leg) failWith(status int, cause, message string) *failure {
	return &failure{leg: l, cause: cause, reply: &inference.Error{Status: status, Code: cause, Message: message}}
}

// send takes a leg as far as the first byte of its reply. It returns nil if that reply is one to relay.
func (x *Exchange) send(l *leg, request pd.Leg, timeout time.Duration) *failure {
	parts, f := x.prepare(l, request)
	if f != nil {
		return f
	}
	return x.judge(l, l.conn.Send(parts, l.sent, timeout), timeout)
}

// prepare connects a leg and returns what to write.
func (x *Exchange) prepare(l *leg, request pd.Leg) ([][]byte, *failure) {
	engines := x.d.fleet.Settings()
	// A retry takes a new connection: if that one fails, staleness is not the reason.
	if x.Attempts == 1 {
		l.conn = l.replica.Pool.Idle()
	}
	if l.conn == nil {
		if err := l.dial(engines); err != nil {
			return nil, l.dialFailed(err)
		}
	}
	l.onAbort(l.conn)
	l.sent = time.Now()
	x.d.announce(&l.seat, l.sent)
	return x.assemble(l, request, engines.Key), nil
}

// dial runs on a goroutine of its own, so that this one, which may last an hour, keeps a small stack.
func (l *leg) dial(engines *fleet.Settings) (err error) {
	ctx, done := l.context(engines.ConnectTimeout)
	defer done()
	var config *tls.Config
	if l.replica.Scheme == "https" {
		config = engines.TLS
	}
	dialled := make(chan error)
	go func() {
		var err error
		l.conn, err = l.replica.Pool.Dial(ctx, config)
		dialled <- err
	}()
	return <-dialled
}

func (x *Exchange) assemble(l *leg, request pd.Leg, key string) [][]byte {
	parts := append(x.parts[:1], request.Body...)
	var rankHeader, rankMember string
	if rank, ranks := x.rankOf(l); ranks > 1 {
		rankHeader, rankMember = l.facts.Kind.PinRank(rank)
	}
	if rankMember != "" {
		parts = openai.AppendMember(parts, rankMember)
	}
	length := 0
	for _, part := range parts[1:] {
		length += len(part)
	}

	h := append(append(l.head[:0], x.Method...), ' ')
	h = append(append(h, l.replica.Prefix...), x.Target...)
	h = append(append(h, " HTTP/1.1\r\nHost: "...), l.replica.Host...)
	h = append(append(h, "\r\nX-Request-Id: "...), x.ID[:]...)
	h = strconv.AppendInt(append(h, '-'), int64(x.Attempts), 10)
	if key != "" {
		h = append(append(h, "\r\nAuthorization: Bearer "...), key...)
	}
	if string(x.Method) == http.MethodPost {
		h = strconv.AppendInt(append(h, "\r\nContent-Length: "...), int64(length), 10)
	}
	h = append(append(append(h, "\r\n"...), rankHeader...), request.Header...)
	h = append(append(h, x.Header...), "\r\n"...)
	l.head, parts[0] = h, h
	return parts
}

// rankOf returns the data-parallel rank that a leg was placed on, and of how many; 0 if the engine is to choose.
func (x *Exchange) rankOf(l *leg) (rank, ranks int) {
	t := l.target
	if x.probed != nil && x.probed.site.replica == l.replica {
		t = x.probed
	}
	if t == nil {
		return 0, 0
	}
	return t.rank, len(t.site.targets)
}

func (l *leg) dialFailed(err error) *failure {
	f := l.failWith(http.StatusServiceUnavailable, "engine_unreachable", "The router could not connect to an engine.")
	f.harmless, f.detail = !upstream.IsTimeout(err), err
	if !l.isAborted() {
		l.replica.Unreachable(err)
	}
	return f
}

// judge takes the outcome of waiting for a leg's reply.
func (x *Exchange) judge(l *leg, err error, timeout time.Duration) *failure {
	if err == nil {
		f := l.judgeStatus(x.claim.searching)
		if f != nil && f.accepted && x.inHandoff(l) {
			x.pair.Failed(nil)
		}
		return f
	}
	f := l.failWith(http.StatusBadGateway, "engine_reset", "The engine ended the connection without a valid reply.")
	if errors.Is(err, os.ErrDeadlineExceeded) {
		f = l.failWith(http.StatusGatewayTimeout, causeTimeout, "The engine sent nothing for "+timeout.String()+".")
	}
	// A stale connection cannot be told from a crash that this request caused, so it counts as accepted.
	f.accepted, f.detail = true, err
	switch {
	case x.isAborted():
		x.abandoned(l, l.sent)
	case l.isAborted(): // The other leg failed.
	case errors.Is(err, upstream.ErrSilent) && l.conn.Reused() && time.Since(l.sent) < staleWindow:
		f.cause, f.stale, f.harmless = "stale_connection", true, true
	default:
		x.broke(l, err)
	}
	return f
}

func (l *leg) judgeStatus(searching bool) *failure {
	switch status := l.conn.Reply.Status; {
	case status < http.StatusMultipleChoices:
		return nil
	case status < http.StatusBadRequest:
		// Relayed, it would send the client, and its key, wherever the engine says.
		l.replica.Erred()
		return l.failWith(http.StatusBadGateway, "engine_redirect", "The engine answered with a redirect, which the router does not follow.")
	case status == http.StatusUnauthorized:
		// Relayed, it would blame the client's key.
		l.replica.Erred()
		return l.failWith(http.StatusBadGateway, "engine_unauthorized", "The engine answered 401 to the router's own key.")
	case status == http.StatusNotFound && searching:
		return &failure{leg: l, cause: "response_elsewhere", harmless: true}
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		l.replica.Busy()
		return &failure{leg: l, cause: statusCause(status)}
	case status >= http.StatusInternalServerError && status != http.StatusNotImplemented:
		l.replica.Erred()
		return &failure{leg: l, cause: statusCause(status), accepted: true}
	default:
		return nil
	}
}

// releaseConn pools the connection if its reply was read, and otherwise closes it, which stops the engine.
func (l *leg) releaseConn(now time.Time) {
	if l.conn != nil {
		l.onAbort(nil) // Before pooling, or a late abort would hit another request.
		l.conn.Release(now)
		l.conn = nil
	}
}

// release gives up all that a leg holds.
func (d *Dispatcher) release(l *leg, now time.Time) {
	l.releaseConn(now)
	if l.replica != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.vacate(&l.seat, now)
	}
}
