package inference

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// Error is a refusal or failure that the router itself reports.
type Error struct {
	Status  int
	Code    string // a fixed word: also the cause in metrics and logs
	Message string
	Param   string
	// EngineCode is the engine's own code for an error that it reported. Clients get it in place of Code.
	EngineCode string
	// RetryAfter, if set, is how long it is until the same request can succeed.
	RetryAfter time.Duration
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

// errorBody is a shape that the SDKs of all four APIs read.
type errorBody struct {
	Error errorDetail `json:"error"`
	Type  string      `json:"type"`
}

type errorDetail struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    string  `json:"code"`
	// Details is where Anthropic's SDK looks for the code.
	Details struct {
		Code string `json:"error_code"`
	} `json:"details,omitzero"`
}

func (e *Error) body(api API) errorBody {
	detail := errorDetail{Message: e.Message, Type: e.openAIType(), Code: cmp.Or(e.EngineCode, e.Code)}
	if api == Messages {
		detail.Type, detail.Details.Code = e.anthropicType(), detail.Code
	}
	if e.Param != "" {
		detail.Param = &e.Param
	}
	return errorBody{detail, "error"}
}

// JSON is the error as OpenAI shapes it.
func (e *Error) JSON() []byte { return e.JSONFor(Other) }

// JSONFor is the error as the body of a reply of the given API.
func (e *Error) JSONFor(api API) []byte {
	body, _ := json.Marshal(e.body(api)) // Strings always encode.
	return body
}

// Event is the error as the server-sent event on which the API's official SDK raises. OpenAI's looks for an "error"
// member, in a Responses stream too, and Anthropic's for the event's name. Only Responses events have a sequence number.
func (e *Error) Event(api API, sequence int) []byte {
	switch api {
	case Messages:
		return fmt.Appendf(nil, "event: error\ndata: %s\n\n", e.JSONFor(api))
	case Responses:
		// The API's reference has the details at the top level, where other clients read them.
		body := e.body(api)
		data, _ := json.Marshal(struct { // Strings always encode.
			errorBody
			Message  string  `json:"message"`
			Param    *string `json:"param"`
			Code     string  `json:"code"`
			Sequence int     `json:"sequence_number"`
		}{body, body.Error.Message, body.Error.Param, body.Error.Code, sequence})
		return fmt.Appendf(nil, "event: error\ndata: %s\n\n", data)
	default:
		return fmt.Appendf(nil, "data: %s\n\n", e.JSONFor(api))
	}
}

func (e *Error) openAIType() string {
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

func (e *Error) anthropicType() string {
	switch e.Status {
	case http.StatusForbidden:
		return "permission_error"
	case http.StatusNotFound:
		return "not_found_error"
	case http.StatusRequestEntityTooLarge:
		return "request_too_large"
	case http.StatusServiceUnavailable:
		return "overloaded_error"
	case http.StatusRequestTimeout, http.StatusGatewayTimeout:
		return "timeout_error"
	}
	if e.Status >= http.StatusInternalServerError {
		return "api_error"
	}
	return e.openAIType() // The APIs agree on the rest.
}
