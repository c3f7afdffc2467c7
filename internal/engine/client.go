// Package engine knows how engines differ, and asks one what it is and what it serves.
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// maxReply bounds a control reply: enough to list some 20,000 adapters.
const maxReply = 16 << 20

// Client makes control requests to one engine. Inference goes through package upstream.
type Client struct {
	Root      string // the engine's URL, with no trailing slash
	Key       string
	Transport http.RoundTripper // used directly, so that redirects are never followed
}

// StatusError is an engine's answer other than 2xx. It keeps none of the body, which may hold secrets.
type StatusError struct {
	Path   string
	Status int
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("GET %s answered %d %s", e.Path, e.Status, http.StatusText(e.Status))
}

// StatusOf returns the status that err reports, or 0 if the engine gave none.
func StatusOf(err error) int {
	if answer, ok := errors.AsType[*StatusError](err); ok {
		return answer.Status
	}
	return 0
}

// get decodes the JSON at path into result, unless that is nil, and returns the reply's headers.
func (c Client) get(ctx context.Context, path string, result any) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Root+path, http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "warmgate")
	if c.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.Key)
	}
	reply, err := c.Transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("GET %s: %w", path, err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReply+1))
	switch {
	case reply.StatusCode/100 != 2:
		return nil, &StatusError{Path: path, Status: reply.StatusCode}
	case err != nil:
		return nil, fmt.Errorf("GET %s: %w", path, err)
	case len(body) > maxReply:
		return nil, fmt.Errorf("GET %s: the reply is over %d MiB", path, maxReply>>20)
	case result != nil && json.Unmarshal(body, result) != nil:
		return nil, fmt.Errorf("GET %s: the reply is not the JSON expected", path)
	}
	return reply.Header, nil
}

// Health asks the engine's health route. A server that has none passes, and is judged by its model list.
func (c Client) Health(ctx context.Context) error {
	_, err := c.get(ctx, "/health", nil)
	if status := StatusOf(err); status == http.StatusNotFound || status == http.StatusMethodNotAllowed {
		return nil
	}
	return err
}
