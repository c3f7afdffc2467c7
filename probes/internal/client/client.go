// Package client sends a probe's requests, keeps all that came back, and judges the answers.
// It shares the router's definition of a whole answer, but reads what an answer says by itself, since it checks the router's work.
package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/warmgate/warmgate/probes/internal/evidence"
)

const (
	// ChatPath is the route that probes use.
	ChatPath = "/v1/chat/completions"
	// IDHeader carries the probe's own id for a request, so that receipts do not depend on the router's.
	IDHeader = "X-Probe-Id"
	// MaxReply bounds what is kept of a reply: some 200,000 streamed tokens.
	MaxReply = 64 << 20
)

// Client is safe for concurrent use.
type Client struct {
	Transport http.RoundTripper // used directly, so that redirects are never followed
	Key       string
	Timeout   time.Duration
}

// Request is one POST of JSON.
type Request struct {
	ID     string
	URL    string
	Header string // further lines, each ending in CRLF
	Body   []byte
	// LeaveAfter closes the connection once that many events have come, unless it is 0.
	LeaveAfter int
}

// Exchange is a request and what became of it.
type Exchange struct {
	ID      string       `json:"id"`
	Request evidence.Raw `json:"request"`
	Status  int          `json:"status"` // 0 if none came
	Events  bool         `json:"events"` // the reply is a stream
	Reply   evidence.Raw `json:"reply"`
	// Route is the policy that the router says it used.
	Route string    `json:"route,omitempty"`
	Error string    `json:"error,omitempty"` // of the connection
	Left  bool      `json:"left,omitzero"`
	Began time.Time `json:"began"`
	Ended time.Time `json:"ended"`
	// Reads says when each part of Reply arrived.
	Reads []Read `json:"-"`
}

// Read is the moment at which a reply had reached a length.
type Read struct {
	Length int
	At     time.Time
}

// Post sends a request and reads the reply. It returns no error, since a failure is recorded in the Exchange.
func (c Client) Post(ctx context.Context, r Request) Exchange {
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("no whole answer within %s (--request-timeout)", c.Timeout))
	defer cancel()
	x := Exchange{ID: r.ID, Request: r.Body, Began: time.Now()}
	if err := c.post(ctx, r, &x); ctx.Err() != nil && err != nil {
		x.Error = context.Cause(ctx).Error()
	} else if err != nil {
		x.Error = err.Error()
	}
	x.Ended = time.Now()
	return x
}

func (c Client) post(ctx context.Context, r Request, x *Exchange) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return err
	}
	// A connection of its own cannot have gone stale, so a failure is never the probe's.
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "warmgate-probe")
	request.Header.Set(IDHeader, r.ID)
	if c.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.Key)
	}
	for line := range strings.Lines(r.Header) {
		name, value, _ := strings.Cut(line, ":")
		request.Header.Set(name, strings.TrimSpace(value))
	}
	reply, err := c.Transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	x.Status = reply.StatusCode
	x.Events = IsStream(reply.Header)
	x.Route = reply.Header.Get("X-Warmgate-Route")
	for piece := make([]byte, 32<<10); ; {
		n, err := reply.Body.Read(piece)
		x.Reply = append(x.Reply, piece[:n]...)
		x.Reads = append(x.Reads, Read{len(x.Reply), time.Now()})
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(x.Reply) > MaxReply:
			return fmt.Errorf("the reply is over %d MiB", MaxReply>>20)
		case r.LeaveAfter > 0 && CountEvents(x.Reply) >= r.LeaveAfter:
			x.Left = true
			return nil
		}
	}
}

// IsStream reports whether a reply with these headers is server-sent events.
func IsStream(header http.Header) bool {
	return strings.HasPrefix(header.Get("Content-Type"), "text/event-stream")
}
