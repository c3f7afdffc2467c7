// Package sim is a simulated LLM engine that speaks the HTTP dialect of vLLM, SGLang or
// TensorRT-LLM. Its prefix cache, scheduler and tokenizer are real; only the model is not.
//
// It shares no code with the router, so that it can prove the router wrong.
package sim

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Header is set to "true" on every reply.
	Header = "X-Warmgate-Simulated"
	// Version is what a simulated engine gives as its version.
	Version = "0.0.0+warmgate.simulated"
)

// Engine is one running simulated engine. Its methods are safe for concurrent use.
type Engine struct {
	cfg        Config
	dialect    *dialect
	ranks      []*scheduler
	roundRobin atomic.Uint64 // requests that were not pinned to a rank
	requests   requestCounters
	faults     atomic.Pointer[activeFaults]
	responses  responseStore
	loaded     loadedAdapters
	handoffs   handoffTable
	lastCode   atomic.Pointer[string]
	id         string // new at each start

	addr                    string
	eventPorts, replayPorts ports
	sidePort                ports
	server                  *http.Server
	ctx                     context.Context // ends at Close
	cancel                  context.CancelFunc
	goroutines              sync.WaitGroup
}

// Start serves a simulated engine on addr until Close.
func Start(addr string, cfg Config) (*Engine, error) {
	cfg, err := cfg.resolve()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	listener, err := listen(addr)
	if err != nil {
		return nil, fmt.Errorf("start simulator: %w", err)
	}

	e := &Engine{cfg: cfg, dialect: dialects[cfg.Engine], id: newID(), addr: listener.Addr().String()}
	e.SetFaults(cfg.Faults)
	e.handoffs.byKey = make(map[string]*handoff)
	if err := errors.Join(e.listenForEvents(), e.listenForDecoders()); err != nil {
		listener.Close()
		e.closePorts()
		return nil, fmt.Errorf("start simulator: %w", err)
	}
	e.ctx, e.cancel = context.WithCancel(context.Background())
	for rank := range cfg.Ranks {
		s := newScheduler(cfg, &e.faults, e.openEventSink(rank))
		e.ranks = append(e.ranks, s)
		e.goroutines.Go(func() { s.run(e.ctx) })
	}
	for _, port := range e.sidePort {
		e.goroutines.Go(func() { e.accept(port, e.serveDecoder) })
	}
	e.server = &http.Server{
		Handler:           e.handler(),
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       cfg.KeepAlive,
		ConnState:         e.trackConn,
		ConnContext: func(_ context.Context, conn net.Conn) context.Context {
			if secured, ok := conn.(*tls.Conn); ok {
				conn = secured.NetConn()
			}
			return context.WithValue(e.ctx, connKey{}, conn)
		},
	}
	serving := listener
	if cfg.TLS != nil {
		serving = tls.NewListener(listener, cfg.TLS)
		e.server.ErrorLog = log.New(io.Discard, "", 0) // A client that leaves during its handshake is no news.
	}
	e.goroutines.Go(func() { _ = e.server.Serve(serving) }) // ends only at Close
	return e, nil
}

// Addr returns the host and port that the engine listens on.
func (e *Engine) Addr() string { return e.addr }

// URL returns the engine's base URL, with no trailing slash.
func (e *Engine) URL() string {
	if e.cfg.TLS != nil {
		return "https://" + e.addr
	}
	return "http://" + e.addr
}

// Close kills the engine: it cuts every connection and returns once its goroutines have ended.
// A Start on the same address is then a restart, with a cold cache. Closing twice is harmless.
func (e *Engine) Close() error {
	err := e.server.Close() // first, so that no stream can end cleanly
	e.closePorts()
	e.cancel()
	e.goroutines.Wait()
	return err
}

func (e *Engine) closePorts() {
	e.eventPorts.close()
	e.replayPorts.close()
	e.sidePort.close()
}

// trackConn lets Close wait for the connections' goroutines, which http.Server.Close does not.
func (e *Engine) trackConn(_ net.Conn, state http.ConnState) {
	if state == http.StateNew {
		e.goroutines.Add(1)
	}
	if state == http.StateClosed {
		e.goroutines.Done()
	}
}
