package dispatch

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/internal/upstream"
)

// staleWindow is how soon after a write a pooled connection must end to look closed for being idle.
const staleWindow = time.Second

// failure is an attempt that another might better.
type failure struct {
	cause    string
	reply    *openai.Error // for the client if no retry follows; nil to relay the engine's own
	accepted bool          // the engine may have begun work on the request
	harmless bool          // a retry adds no load, so neither the count nor the budget applies
	stale    bool          // the connection was at fault, so the same replica will do
	detail   error
}

func failWith(status int, cause, message string) *failure {
	return &failure{cause: cause, reply: &openai.Error{Status: status, Code: cause, Message: message}}
}

// attempt sends the request to x.replica. It returns nil if the reply is the one to relay.
func (x *Exchange) attempt() *failure {
	x.Attempts++
	engines := x.d.fleet.Settings()
	// A retry takes a new connection: if that one fails, staleness is not the reason.
	if x.Attempts == 1 {
		x.conn = x.replica.Pool.Idle()
	}
	if x.conn == nil {
		if err := x.dial(engines); err != nil {
			return x.dialFailed(err)
		}
	}
	x.onAbort(x.conn)
	sent := time.Now()
	x.lastHeard = sent
	x.announce(x.claim.survey, sent)
	if err := x.conn.Send(x.assemble(engines.Key), sent, x.settings.FirstByteTimeout); err != nil {
		return x.sendFailed(err, sent)
	}
	return x.judgeStatus(x.conn.Reply.Status)
}

// dial runs on a goroutine of its own, so that this one, which may last an hour, keeps a small stack.
func (x *Exchange) dial(engines *fleet.Settings) (err error) {
	ctx, done := x.context(engines.ConnectTimeout)
	defer done()
	var config *tls.Config
	if x.replica.Scheme == "https" {
		config = engines.TLS
	}
	dialled := make(chan error)
	go func() {
		var err error
		x.conn, err = x.replica.Pool.Dial(ctx, config)
		dialled <- err
	}()
	return <-dialled
}

func (x *Exchange) assemble(key string) [][]byte {
	parts := x.parts[:1]
	if x.renamed {
		parts = x.View.AppendWithModel(parts, x.Model)
	} else {
		parts = append(parts, x.View.Body)
	}
	rankHeader, rankField := x.rankPin()
	if rankField != "" {
		parts = openai.AppendMember(parts, rankField)
	}
	length := 0
	for _, part := range parts[1:] {
		length += len(part)
	}

	h := append(append(x.head[:0], x.Method...), ' ')
	h = append(append(h, x.replica.Prefix...), x.Target...)
	h = append(append(h, " HTTP/1.1\r\nHost: "...), x.replica.Host...)
	h = append(append(h, "\r\nX-Request-Id: "...), x.ID[:]...)
	h = strconv.AppendInt(append(h, '-'), int64(x.Attempts), 10)
	if key != "" {
		h = append(append(h, "\r\nAuthorization: Bearer "...), key...)
	}
	if string(x.Method) == http.MethodPost {
		h = strconv.AppendInt(append(h, "\r\nContent-Length: "...), int64(length), 10)
	}
	h = append(append(append(append(h, "\r\n"...), rankHeader...), x.Header...), "\r\n"...)
	x.head, parts[0] = h, h
	return parts
}

// rankPin returns what sends the request to the chosen data-parallel rank: a header line or a member of the body.
func (x *Exchange) rankPin() (header, member string) {
	t := cmp.Or(x.probeRank, x.target)
	if t == nil || len(t.site.targets) == 1 {
		return "", ""
	}
	return t.site.kind.PinRank(t.rank)
}

func (x *Exchange) dialFailed(err error) *failure {
	if x.isAborted() {
		return &failure{reply: errClientGone}
	}
	x.replica.Unreachable(err)
	f := failWith(http.StatusServiceUnavailable, "engine_unreachable", "The router could not connect to an engine.")
	f.harmless, f.detail = !upstream.IsTimeout(err), err
	return f
}

func (x *Exchange) sendFailed(err error, sent time.Time) *failure {
	if x.isAborted() {
		x.replica.Abandoned(sent)
		return &failure{reply: errClientGone}
	}
	f := failWith(http.StatusBadGateway, "engine_reset", "The engine ended the connection without a valid reply.")
	if errors.Is(err, os.ErrDeadlineExceeded) {
		f = failWith(http.StatusGatewayTimeout, causeTimeout, "The engine sent nothing for "+x.settings.FirstByteTimeout.String()+".")
	}
	// A stale connection cannot be told from a crash that this request caused, so it counts as accepted.
	f.accepted, f.detail = true, err
	if errors.Is(err, upstream.ErrSilent) && x.conn.Reused() && time.Since(sent) < staleWindow {
		f.cause, f.stale, f.harmless = "stale_connection", true, true
	} else {
		x.replica.Broke(err)
	}
	return f
}

func (x *Exchange) judgeStatus(status int) *failure {
	switch {
	case status < http.StatusMultipleChoices:
		return nil
	case status < http.StatusBadRequest:
		// Relayed, it would send the client, and its key, wherever the engine says.
		x.replica.Erred()
		return failWith(http.StatusBadGateway, "engine_redirect", "The engine answered with a redirect, which the router does not follow.")
	case status == http.StatusUnauthorized:
		// Relayed, it would blame the client's key.
		x.replica.Erred()
		return failWith(http.StatusBadGateway, "engine_unauthorized", "The engine answered 401 to the router's own key.")
	case status == http.StatusNotFound && x.claim.searching:
		return &failure{cause: "response_elsewhere", harmless: true}
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		x.replica.Busy()
		return &failure{cause: statusCause(status)}
	case status >= http.StatusInternalServerError && status != http.StatusNotImplemented:
		x.replica.Erred()
		return &failure{cause: statusCause(status), accepted: true}
	default:
		return nil
	}
}
