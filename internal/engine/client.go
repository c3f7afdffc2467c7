// Package engine knows how engines differ, and asks one what it is and what it serves.
package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/warmgate/warmgate/inference"
)

// maxReply bounds a control reply: enough to list some 20,000 adapters.
const maxReply = 16 << 20

// Client makes control requests to one engine. Inference requests go through package upstream instead.
type Client struct {
	Root      string // the engine's URL, with no trailing slash
	Via       string // host:port to dial in place of Root's, if any
	Key       string
	Transport http.RoundTripper // used directly, so that redirects are never followed
}

// StatusError is an engine's answer other than 2xx. It keeps none of the body, which may hold secrets.
type StatusError struct {
	Method string
	Path   string
	Status int
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s %s answered %d %s", e.Method, e.Path, e.Status, http.StatusText(e.Status))
}

// StatusCode returns the engine's status.
func (e *StatusError) StatusCode() int { return e.Status }

// StatusOf returns the status that err reports, or 0 if the engine gave none.
func StatusOf(err error) int {
	if refusal, ok := errors.AsType[*StatusError](err); ok {
		return refusal.Status
	}
	return 0
}

// response is an engine's 2xx reply, read to its end.
type response struct {
	header  http.Header
	body    []byte
	closing bool // the engine announced the end of the connection
}

// do makes one request, and reads at most limit bytes of the reply. A body must be JSON, and safe to send twice.
func (c Client) do(ctx context.Context, method, path string, body []byte, limit int) (response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.Root+path, bytes.NewReader(body))
	if err != nil {
		return response{}, err
	}
	request.URL.Host = cmp.Or(c.Via, request.URL.Host)
	request.Header.Set("User-Agent", "warmgate")
	inference.AddTrace(request)
	if c.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.Key)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
		request.Header["Idempotency-Key"] = nil // Never sent, but lets net/http retry on a stale connection.
	}
	reply, err := c.Transport.RoundTrip(request)
	if err != nil {
		return response{}, fmt.Errorf("%s %s: %w", method, path, err)
	}
	defer reply.Body.Close()
	content, err := io.ReadAll(io.LimitReader(reply.Body, int64(limit)+1))
	switch {
	case reply.StatusCode/100 != 2:
		return response{}, &StatusError{Method: method, Path: path, Status: reply.StatusCode}
	case err != nil:
		return response{}, fmt.Errorf("%s %s: %w", method, path, err)
	case len(content) > limit:
		return response{}, fmt.Errorf("%s %s: the reply is over %d MiB", method, path, limit>>20)
	}
	return response{reply.Header, content, reply.Close}, nil
}

// get decodes the JSON at path into result, unless that is nil, and returns the reply's headers.
func (c Client) get(ctx context.Context, path string, result any) (http.Header, error) {
	reply, err := c.do(ctx, http.MethodGet, path, nil, maxReply)
	if err == nil && result != nil && json.Unmarshal(reply.body, result) != nil {
		return nil, fmt.Errorf("GET %s: the reply is not the JSON expected", path)
	}
	return reply.header, err
}

// Health asks the engine's health route. A server that has none passes, and is judged by its model list.
func (c Client) Health(ctx context.Context) error {
	_, err := c.get(ctx, "/health", nil)
	if status := StatusOf(err); status == http.StatusNotFound || status == http.StatusMethodNotAllowed {
		return nil
	}
	return err
}
