package load

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// Backend is a fake engine that does as little work as possible.
type Backend struct {
	addr          string
	role          Role
	tokenInterval time.Duration
	started       time.Time
	streams       atomic.Int64 // how many have begun
	ending        chan struct{}
	endOnce       sync.Once
}

// StartBackend serves on a loopback port until ctx ends, and reports a broken listener to
// fail. It streams a token every tokenInterval or, if that is zero, sends whole replies.
func StartBackend(ctx context.Context, role Role, tokenInterval time.Duration, fail func(error)) (*Backend, error) {
	config := net.ListenConfig{KeepAlive: -1}
	listener, err := config.Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	b := &Backend{
		addr:          listener.Addr().String(),
		role:          role,
		tokenInterval: tokenInterval,
		started:       time.Now(),
		ending:        make(chan struct{}),
	}
	context.AfterFunc(ctx, func() {
		_ = listener.Close()
		b.EndStreams()
	})
	go func() { fail(fmt.Errorf("backend: %w", b.serve(ctx, listener))) }()
	return b, nil
}

// Addr is the backend's host:port.
func (b *Backend) Addr() string { return b.addr }

// EndStreams makes every stream finish cleanly. Until then they have no end.
func (b *Backend) EndStreams() { b.endOnce.Do(func() { close(b.ending) }) }

func (b *Backend) serve(ctx context.Context, listener net.Listener) error {
	server := &fasthttp.Server{Handler: b.handle, NoDefaultServerHeader: true}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer closeWithContext(ctx, conn)()
			_ = server.ServeConn(conn) // a reply that fails here fails the client's check
		}()
	}
}

func (b *Backend) handle(c *fasthttp.RequestCtx) {
	c.SetContentType("application/json")
	switch path := c.Path(); {
	case c.IsPost() && string(path) == chatPath:
		b.chat(c)
	case c.IsGet() && string(path) == "/v1/models":
		c.SetBodyString(modelList)
	case c.IsGet() && string(path) == "/health":
		c.SetStatusCode(fasthttp.StatusOK)
	default:
		c.SetStatusCode(fasthttp.StatusNotFound)
	}
}

func (b *Backend) chat(c *fasthttp.RequestCtx) {
	if !b.role.accepts(c.PostBody()) {
		c.Error("the request lacks its handoff fields", fasthttp.StatusBadRequest)
		return
	}
	if b.tokenInterval == 0 {
		c.SetBodyString(b.role.reply)
		return
	}
	c.SetContentType("text/event-stream; charset=utf-8")
	c.SetBodyStream(&tokenStream{
		interval: b.tokenInterval,
		origin:   b.started.Add(-stagger(b.streams.Add(1), b.tokenInterval)),
		ending:   b.ending,
	}, -1)
}
