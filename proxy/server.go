// Package proxy is the front door: it reads clients' requests and relays engines' answers.
package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/dispatch"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/metrics"
	"github.com/warmgate/warmgate/proxy/socket"
)

// Parts are what a Server works with. Package internal/app assembles them.
type Parts struct {
	Dispatcher *dispatch.Dispatcher
	Fleet      *fleet.Fleet
	Metrics    *metrics.Metrics
	Watcher    *socket.Watcher
	Log        *slog.Logger
	TLS        *tls.Config // nil for plain text
	// Ended is told of each request before its connection takes the next. It must not keep its arguments.
	Ended func(x *dispatch.Exchange, client net.Addr)
}

// Server is the front door.
type Server struct {
	parts    Parts
	http     *fasthttp.Server
	settings atomic.Pointer[settings]
	leaving  atomic.Bool
	buffered atomic.Int64
	calls    sync.Pool

	mu      sync.Mutex
	conns   map[*clientConn]struct{}
	open    sync.WaitGroup
	cutting bool // the shutdown's time is up
}

type settings struct {
	config.Config
	keys keyring
}

// New returns a server that is not listening yet.
func New(cfg config.Config, parts Parts) *Server {
	s := &Server{parts: parts, conns: map[*clientConn]struct{}{}}
	s.calls.New = func() any { return &call{server: s} }
	s.Configure(cfg)
	s.http = &fasthttp.Server{
		Handler:        s.handle,
		HeaderReceived: hideBody,
		ErrorHandler:   s.handleBadHead,
		Logger:         quietLogger{parts.Log},
		ReadBufferSize: int(cfg.MaxHeader),
		// Without this, each connection would keep its header buffer for as long as it streams.
		ReduceMemoryUsage: true,
		// This covers the head; a body's deadline rolls. There is no WriteTimeout, which would span a whole stream.
		ReadTimeout:           cfg.UploadTimeout,
		IdleTimeout:           cfg.IdleTimeout,
		MaxIdleWorkerDuration: time.Second,
		CloseOnShutdown:       true,
		NoDefaultServerHeader: true,
		NoDefaultContentType:  true,
		SecureErrorLogMessage: true,
		LazyRequestTime:       true,
	}
	return s
}

// Configure replaces the settings that can change while serving.
func (s *Server) Configure(cfg config.Config) {
	s.settings.Store(&settings{cfg, newKeyring(cfg.APIKeys)})
}

// Serve answers on ln until Shutdown.
func (s *Server) Serve(ln *net.TCPListener) error { return s.http.Serve(listener{ln, s}) }

// Ready reports whether the router should be sent traffic, and if not, why.
func (s *Server) Ready() (ready bool, reason string) {
	switch view := s.parts.Fleet.View(); {
	case s.leaving.Load():
		return false, "The router is shutting down."
	case len(view.Any.Ready) > 0:
		return true, ""
	case view.CountHealthy() > 0:
		return false, "Every healthy replica is draining, or lacks a partner in the other role."
	default:
		return false, "No replica is ready."
	}
}

// Leave makes the server report that it is not ready, and ask clients to reconnect, while it still serves.
func (s *Server) Leave() { s.leaving.Store(true) }

// Shutdown stops accepting and waits for open requests. When ctx ends it cuts
// the connections that are left, and returns their number.
func (s *Server) Shutdown(ctx context.Context) (cut int) {
	s.Leave()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		// With no deadline: once fasthttp gives up waiting, its open connections take new requests again.
		_ = s.http.Shutdown() // Its only error is its listener's.
		s.open.Wait()
	}()
	select {
	case <-closed:
		return 0
	case <-ctx.Done():
	}
	s.mu.Lock()
	s.cutting, cut = true, len(s.conns)
	for c := range s.conns {
		c.Interrupt()
	}
	s.mu.Unlock()
	<-closed
	return cut
}

// Usage returns the memory that request bodies hold and the number of open connections.
func (s *Server) Usage() (bufferedBytes int64, connections int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.buffered.Load(), len(s.conns)
}

// quietLogger keeps fasthttp's remarks on single connections, which any client can cause, out of the default log.
type quietLogger struct{ log *slog.Logger }

func (l quietLogger) Printf(format string, args ...any) {
	if l.log.Enabled(context.Background(), slog.LevelDebug) {
		l.log.Debug("front door", "detail", fmt.Sprintf(format, args...))
	}
}
