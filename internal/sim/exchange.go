package sim

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"mime"
	"net"
	"net/http"
	"strconv"
	"strings"
)

const maxBody = 128 << 20

// exchange is one request and its reply.
type exchange struct {
	*Engine

	w    http.ResponseWriter
	r    *http.Request
	body []byte
}

// route answers an exchange. It may return an *apiError only if it has written nothing.
type route func(*exchange) error

func (e *Engine) serve(answer route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{Engine: e, w: w, r: r}
		err := x.readBody() // net/http watches for a disconnect only once the body is read
		if err == nil {
			err = answer(x)
		}
		if refusal, ok := errors.AsType[*apiError](err); ok {
			if refusal.late && refusal.status == http.StatusServiceUnavailable && x.isSGLang() && r.URL.Path == "/v1/responses" {
				// That route reports a full queue as a bad request, unless it streams.
				refusal = badRequest("", "%d: %s", refusal.status, refusal.message)
			}
			err = x.replyStatus(refusal.status, x.errorBody(refusal))
		}
		if err != nil {
			panic(http.ErrAbortHandler) // returning would end a broken reply cleanly
		}
	}
}

func (x *exchange) errorBody(err *apiError) object {
	if strings.HasPrefix(x.r.URL.Path, "/v1/messages") && !err.schema {
		return err.anthropic()
	}
	return x.dialect.errorBody(x.r.URL.Path, err)
}

func (x *exchange) readBody() (err error) {
	x.body, err = io.ReadAll(http.MaxBytesReader(x.w, x.r.Body, maxBody))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return newError(http.StatusRequestEntityTooLarge, "", "The body is over %d bytes.", maxBody)
	}
	return err
}

// decode reads the body as the engines' Python does: names are case-sensitive and may repeat.
func (x *exchange) decode(request any) error {
	if mediaType, _, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type")); mediaType != "application/json" {
		return schemaError("Unsupported Media Type: Only 'application/json' is allowed")
	}
	if err := json.Unmarshal(x.body, request, jsontext.AllowDuplicateNames(true)); err != nil {
		return schemaError("Invalid request: %v", err)
	}
	return x.dialect.checkFields(x.r.URL.Path, x.body)
}

// decodeAndCheckModel is decode for a route that starts no job. The model must point into the request.
func (x *exchange) decodeAndCheckModel(request any, model *string) error {
	if err := x.decode(request); err != nil {
		return err
	}
	_, err := x.adapter(*model)
	return err
}

// run makes a job of spec and completes it.
func (x *exchange) run(spec jobSpec) (*job, error) {
	j, err := x.newJob(spec)
	if err != nil {
		return nil, err
	}
	return j, j.complete(x.context())
}

// requestID returns the id that the client chose, if this engine honours it.
func (x *exchange) requestID() string {
	if !x.dialect.adoptsRequestID {
		return ""
	}
	return x.r.Header.Get("X-Request-Id")
}

func (x *exchange) context() context.Context { return x.r.Context() }

func (x *exchange) reply(body any) error { return x.replyStatus(http.StatusOK, body) }

func (x *exchange) replyStatus(status int, body any) error {
	data, err := encode(body)
	if err != nil {
		return err
	}
	return x.replyEncoded(status, data)
}

func (x *exchange) replyEncoded(status int, data []byte) error {
	x.w.Header().Set("Content-Type", "application/json")
	x.w.Header().Set("Content-Length", strconv.Itoa(len(data))) // the engines never chunk JSON
	x.w.WriteHeader(status)
	_, err := x.w.Write(data)
	return err
}

type connKey struct{}

// reset closes the connection with a TCP RST.
func (x *exchange) reset() error {
	if conn, ok := x.context().Value(connKey{}).(*net.TCPConn); ok {
		return errors.Join(errCut, conn.SetLinger(0), conn.Close())
	}
	return errCut
}
