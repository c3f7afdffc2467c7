package traffic

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/evidence"
	"github.com/warmgate/warmgate/proxy/http1"
	"github.com/warmgate/warmgate/proxy/socket"
	"github.com/warmgate/warmgate/proxy/upstream"
)

// client uses the router's connection pool, in which a waiting stream holds no buffer and a chunk costs one read.
type client struct {
	watcher *socket.Watcher
	pool    *upstream.Pool
	tls     *tls.Config // nil for plain text
	prefix  string
	fields  string
	key     string
	timeout time.Duration

	simulated atomic.Bool // a reply had the simulator's header
}

func newClient(target Target) (*client, error) {
	server, err := config.ParseBackend(target.URL)
	if err != nil {
		return nil, err
	}
	if strings.ContainsFunc(target.Key, unicode.IsControl) {
		return nil, errors.New("the key holds a control character")
	}
	c := &client{watcher: socket.NewWatcher(), prefix: server.Prefix, key: target.Key, timeout: cmp.Or(target.Timeout, probes.LoadRequestTimeout)}
	c.pool = upstream.NewPool(server.Host, c.watcher)
	c.fields = "Host: " + server.Host + "\r\nUser-Agent: warmgate-probe\r\nContent-Type: application/json\r\nAccept: text/event-stream\r\n"
	if target.Key != "" {
		c.fields += "Authorization: Bearer " + target.Key + "\r\n"
	}
	if server.Scheme == "https" {
		c.tls = cmp.Or(target.TLS, &tls.Config{})
	}
	return c, nil
}

func (c *client) close() {
	c.pool.Close()
	c.watcher.Close()
}

// send feeds the answer to s.
func (c *client) send(ctx context.Context, r *request, s *stream) *requestError {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var err error
	conn := c.pool.Idle()
	if conn != nil {
		err = c.exchange(ctx, conn, r, s)
	}
	// A server may close an idle connection just as it is reused, which is no fault.
	if conn == nil || errors.Is(err, upstream.ErrSilent) {
		if conn, err = c.pool.Dial(ctx, c.tls); err != nil {
			return dialFailure(err)
		}
		err = c.exchange(ctx, conn, r, s)
	}
	failed, known := errors.AsType[*requestError](err)
	switch {
	case known:
		return c.sanitize(failed)
	case err == nil || s.ended():
		return s.verdict()
	case ctx.Err() != nil || upstream.IsTimeout(err):
		return &requestError{timedOut, fmt.Sprintf("no whole answer within %s (--request-timeout)", c.timeout)}
	default:
		return c.sanitize(&requestError{cut, err.Error()})
	}
}

func (c *client) exchange(ctx context.Context, conn *upstream.Conn, r *request, s *stream) error {
	defer func() { conn.Release(time.Now()) }()
	defer context.AfterFunc(ctx, conn.Abort)()
	if err := conn.Send(append([][]byte{c.head(r)}, r.body...), time.Now(), c.timeout); err != nil {
		return err
	}
	r.body = nil // A long answer need not hold its prompt.
	for name := range conn.Reply.Fields() {
		if http1.Is(name, "x-warmgate-simulated") {
			c.simulated.Store(true)
		}
	}
	if conn.Reply.Status == http.StatusOK && conn.Reply.Events {
		return conn.Relay(s, c.timeout)
	}
	var body errorBody
	_ = conn.Relay(&body, c.timeout) // The request has failed, whatever the body holds.
	if conn.Reply.Status == http.StatusOK {
		return failure(notAStream, body)
	}
	return failure(fmt.Sprint("http_", conn.Reply.Status), body)
}

func (c *client) head(r *request) []byte {
	head := fmt.Appendf(nil, "POST %s%s HTTP/1.1\r\n%s", c.prefix, dialects[r.api].path, c.fields)
	if r.api == inference.Messages {
		head = append(head, "Anthropic-Version: 2023-06-01\r\n"...)
		if c.key != "" {
			head = fmt.Appendf(head, "X-Api-Key: %s\r\n", c.key)
		}
	}
	if r.session != "" {
		head = fmt.Appendf(head, "X-Session-Id: %s\r\n", r.session)
	}
	length := 0
	for _, piece := range r.body {
		length += len(piece)
	}
	return fmt.Appendf(head, "Content-Length: %d\r\n\r\n", length)
}

// sanitize makes the text of a server's error short, valid UTF-8 and free of the API key.
func (c *client) sanitize(e *requestError) *requestError {
	e.detail = fmt.Sprintf("%.300s", strings.ToValidUTF8(strings.TrimSpace(evidence.Hide(e.detail, c.key)), "\ufffd"))
	return e
}

// errorBody is the start of the body of a reply that is not a stream.
type errorBody []byte

func (c *errorBody) Receive(p []byte, _ time.Time) error {
	*c = append(*c, p...)
	if len(*c) > maxDetail {
		return errors.New("enough")
	}
	return nil
}
