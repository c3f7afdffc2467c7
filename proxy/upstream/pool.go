// Package upstream carries requests to one engine over pooled HTTP/1.1 connections.
package upstream

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/warmgate/warmgate/proxy/socket"
)

// maxIdle is well under the 5 s after which vLLM, SGLang, TensorRT-LLM and llama.cpp close a connection.
const maxIdle = 3 * time.Second

// keepAlive finds a host that vanished in the middle of a reply within half a minute.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 3}

// Pool holds the idle connections to one address.
type Pool struct {
	address string
	watcher *socket.Watcher

	mu     sync.Mutex
	idle   []*Conn // oldest first
	reaper *time.Timer
	closed bool
}

// NewPool returns an empty pool for host:port.
func NewPool(address string, watcher *socket.Watcher) *Pool {
	return &Pool{address: address, watcher: watcher}
}

// Idle returns the most recently used connection that is still open, or nil.
func (p *Pool) Idle() *Conn {
	for {
		p.mu.Lock()
		if len(p.idle) == 0 {
			p.mu.Unlock()
			return nil
		}
		last := len(p.idle) - 1
		c := p.idle[last]
		p.idle = slices.Delete(p.idle, last, last+1)
		p.mu.Unlock()
		if c.socket.Quiet() {
			return c
		}
		c.close()
	}
}

// Dial opens a new connection, with TLS unless config is nil.
func (p *Pool) Dial(ctx context.Context, config *tls.Config) (*Conn, error) {
	dialer := net.Dialer{KeepAliveConfig: keepAlive}
	tcp, err := dialer.DialContext(ctx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	sock, err := socket.New(tcp.(*net.TCPConn), p.watcher)
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: sock, pool: p}
	if config != nil {
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(p.address) // It was just dialled.
		if err := sock.StartTLS(ctx, config); err != nil {
			c.close()
			return nil, err
		}
	}
	return c, nil
}

func (p *Pool) put(c *Conn, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		c.close()
		return
	}
	c.idleSince = now
	p.idle = append(p.idle, c)
	if p.reaper == nil {
		p.reaper = time.AfterFunc(maxIdle, p.reap)
	}
}

func (p *Pool) reap() {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Taking a little more than is due keeps the timer from firing once per connection.
	const slack = maxIdle / 6
	due := 0
	for due < len(p.idle) && time.Since(p.idle[due].idleSince) > maxIdle-slack {
		p.idle[due].close()
		due++
	}
	p.idle, p.reaper = slices.Delete(p.idle, 0, due), nil
	if len(p.idle) > 0 {
		p.reaper = time.AfterFunc(maxIdle-time.Since(p.idle[0].idleSince), p.reap)
	}
}

// Close closes the idle connections, and those in use as they are released.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.close()
	}
	p.idle, p.closed = nil, true
	if p.reaper != nil {
		p.reaper.Stop()
	}
}
