package sim

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
)

var (
	errClientLeft = errors.New("the client left")
	errCut        = errors.New("a fault cut the connection")
)

// apiError is an error reply, which each dialect formats in its own way.
type apiError struct {
	status  int
	kind    string // such as "BadRequestError"
	param   string
	message string
	schema  bool // the body is not a request at all
	late    bool // a stream fails only after its 200
}

func (e *apiError) Error() string { return e.message }

func newError(status int, param, format string, args ...any) *apiError {
	kind := strings.TrimSuffix(strings.ReplaceAll(http.StatusText(status), " ", ""), "Error") + "Error"
	return &apiError{status: status, kind: kind, param: param, message: fmt.Sprintf(format, args...)}
}

func badRequest(param, format string, args ...any) *apiError {
	return newError(http.StatusBadRequest, param, format, args...)
}

func schemaError(format string, args ...any) *apiError {
	err := badRequest("", format, args...)
	err.kind, err.schema = "Bad Request", true
	return err
}

func (e *apiError) fields() object {
	return object{"message": e.message, "type": e.kind, "param": orNull(e.param), "code": e.status}
}

func (e *apiError) nested() object { return object{"error": e.fields()} }

func (e *apiError) flat() object { return e.fields().with(object{"object": "error"}) }

func (e *apiError) anthropic() object {
	return object{"type": "error", "error": object{"type": e.kind, "message": e.message}}
}

// messagesEvent is the error in a stream of Messages, where it has no status. SGLang's type tells of one, and vLLM's does not.
func (x *exchange) messagesEvent(err *apiError) object {
	event := *err
	switch {
	case !x.isSGLang():
		event.kind = "internal_error"
	case err.status == http.StatusServiceUnavailable:
		event.kind = "overloaded_error"
	case err.status == http.StatusBadRequest:
		event.kind = "invalid_request_error"
	default:
		event.kind = "api_error"
	}
	return event.anthropic()
}
