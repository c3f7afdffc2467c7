package proxy

import (
	"net/http"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing"
)

// statusClientGone is recorded, as nginx does, for a client that left before its reply began.
const statusClientGone = 499

// These causes are given in several places. The others are the codes of errors, where those are made.
const (
	causeClientGone    = "client_gone"
	causeClientStalled = "client_stalled"
	causePrefill       = "prefill_failed"
	causeTimeout       = "engine_timeout"
)

var (
	errClientGone = inference.Errorf(statusClientGone, causeClientGone, "The client closed its side of the connection.")
	errInternal   = inference.Errorf(http.StatusInternalServerError, "internal_error", "The router failed on this request. Its log has the cause.")
)

// failure is an attempt that gave no answer. It is an error so that it can pass through pd.Run.
type failure struct {
	routing.Failure
	leg *leg
	// ownError is the router's error for the client if no retry follows. It is nil if the engine's reply is relayed instead.
	ownError *inference.Error
	body     []byte // of the engine's reply, if that has been read already
	detail   error  // for the log
	// final says that the engine has refused the request itself, so that no retry could mend it.
	final bool
}

func (f *failure) Error() string { return f.Cause }

// failWith returns a failure for which the client would get an error of the router's own.
func (l *leg) failWith(status int, cause, message string) *failure {
	return &failure{Leg: l.slot, Cause: cause, leg: l, ownError: &inference.Error{Status: status, Code: cause, Message: message}}
}

// failWithReply returns a failure for which the client would get the reply that the leg has received.
func (l *leg) failWithReply(cause string) *failure {
	return &failure{Leg: l.slot, Cause: cause, HasReply: true, leg: l}
}

// checkAnswer takes the failure of a reply that has status 200, and of which the client has had nothing.
// It treats that like the status that it stands for, which is the client's if no retry follows.
func (l *leg) checkAnswer(err *inference.Error) *failure {
	f := l.checkStatus(err.Status)
	if f == nil {
		f = l.failWithReply(statusCause(err.Status))
		f.final = true
	}
	if f.ownError != nil {
		return f
	}
	if f.Accepted {
		f.Cause = err.Code
	}
	f.ownError, f.detail = new(*err), err
	f.ownError.Code = f.Cause
	return f
}

// statusCause names an engine's error status.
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
