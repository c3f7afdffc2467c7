package openai

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"net/http"

	"github.com/warmgate/warmgate/inference"
)

// CodeEngineError is the code of an [Observer]'s Failure when the engine has reported an error under status 200.
const CodeEngineError = "engine_stream_error"

// ErrUnfinished is an [Observer]'s Failure when a reply lacks the end of its answer.
var ErrUnfinished = inference.Errorf(http.StatusBadGateway, "stream_cut", "The engine's reply ended before it was complete.")

// ErrAborted is the failure of an answer that its engine has given up.
var ErrAborted = inference.Errorf(http.StatusBadGateway, "engine_aborted", "The engine aborted the answer.")

// statusOfWord has the types, codes and messages that stand for a status in an error that gives no number.
var statusOfWord = map[string]int{
	"invalid_request_error":   http.StatusBadRequest,
	"context_length_exceeded": http.StatusBadRequest,
	"invalid_prompt":          http.StatusBadRequest,
	"authentication_error":    http.StatusUnauthorized,
	"permission_error":        http.StatusForbidden,
	"not_found_error":         http.StatusNotFound,
	"request_too_large":       http.StatusRequestEntityTooLarge,
	"rate_limit_error":        http.StatusTooManyRequests,
	"rate_limit_exceeded":     http.StatusTooManyRequests,
	"overloaded_error":        http.StatusServiceUnavailable,

	// In a Responses reply, SGLang keeps only the message of its 503.
	"The request queue is full.":                           http.StatusServiceUnavailable,
	"The request is aborted by a higher priority request.": http.StatusServiceUnavailable,
	"Request waiting timeout reached.":                     http.StatusServiceUnavailable,
}

// ReplyError reads the body of an engine's reply that has an error status.
func ReplyError(status int, body []byte) *inference.Error {
	if nested := Member(body, "error"); nested != nil {
		body = nested
	}
	err := engineError(body)
	err.Status = status
	return err
}

// engineError reads an error object, or a mere text, and works out the status that it stands for.
func engineError(value []byte) *inference.Error {
	var fields [4][]byte
	Pick(value, []string{"message", "code", "type", "param"}, fields[:])
	message, code, kind := unquote(fields[0]), unquote(fields[1]), unquote(fields[2])
	if message == "" {
		message = cmp.Or(unquote(value), string(bytes.TrimSpace(value)), "The engine reported an error.")
	}
	status := 0
	if number := bytes.Trim(fields[1], `"`); len(number) > 0 {
		status, _ = count(number)
	}
	if status < http.StatusBadRequest || status > 599 {
		status = cmp.Or(statusOfWord[message], statusOfWord[code], statusOfWord[kind], http.StatusInternalServerError)
	}
	return &inference.Error{
		Status: status, Code: CodeEngineError, Message: fmt.Sprintf("%.1000s", message), Param: unquote(fields[3]), EngineCode: code,
	}
}

// unquote returns the content of a JSON string, as far as that is valid, and nothing for any other value.
func unquote(value []byte) string {
	text, _ := jsontext.AppendUnquote(nil, value)
	return string(text)
}
