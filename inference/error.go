package inference

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// Error is a refusal or failure that the router itself reports.
type Error struct {
	Status  int
	Code    string // a fixed word: also the cause in metrics and logs
	Message string
	Param   string
}

// Errorf returns an Error with a formatted message.
func Errorf(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Error returns the message.
func (e *Error) Error() string { return e.Message }

// About names the request field that is at fault.
func (e *Error) About(param string) *Error {
	e.Param = param
	return e
}

// Transient reports whether the same request may succeed shortly, so that Retry-After is due.
func (e *Error) Transient() bool {
	return e.Status == http.StatusTooManyRequests || e.Status == http.StatusServiceUnavailable
}

// JSON is the error as OpenAI shapes it. The outer "type" makes it valid for Anthropic's clients too.
func (e *Error) JSON() []byte {
	type detail struct {
		Message string  `json:"message"`
		Type    string  `json:"type"`
		Param   *string `json:"param"`
		Code    string  `json:"code"`
	}
	d := detail{Message: e.Message, Type: e.kind(), Code: e.Code}
	if e.Param != "" {
		d.Param = &e.Param
	}
	body, _ := json.Marshal(struct { // Strings always encode.
		Error detail `json:"error"`
		Type  string `json:"type"`
	}{d, "error"})
	return body
}

// Event is the error as a server-sent event of the given API.
func (e *Error) Event(api API) []byte {
	if api == Messages || api == Responses {
		return fmt.Appendf(nil, "event: error\ndata: %s\n\n", e.JSON())
	}
	return fmt.Appendf(nil, "data: %s\n\n", e.JSON())
}

func (e *Error) kind() string {
	switch {
	case e.Status == http.StatusUnauthorized:
		return "authentication_error"
	case e.Status == http.StatusTooManyRequests:
		return "rate_limit_error"
	case e.Status >= http.StatusInternalServerError:
		return "server_error"
	default:
		return "invalid_request_error"
	}
}
