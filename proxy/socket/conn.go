// Package socket is a TCP or TLS connection tuned for a proxy that holds many slow streams:
// it owns no buffer while it waits, reads once per arrival, and reports when the peer hangs up.
package socket

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// ErrInterrupted is returned by every read and write once Interrupt has been called.
var ErrInterrupted = errors.New("connection interrupted")

// Conn is used by one goroutine at a time. Interrupt and Close may be called from any.
type Conn struct {
	tcp tcpConn
	tls *tls.Conn // nil for plain text

	unread   []byte // received but not yet consumed; points into borrowed
	borrowed *[]byte
}

// Sink consumes bytes as they arrive. It may change p but must not keep it.
// To ask for more it must have used all of p.
type Sink interface {
	Consume(p []byte) (used int, more bool)
}

// New takes over conn. With a nil watcher, hang-ups are found by the portable method.
func New(conn *net.TCPConn, watcher *Watcher) (*Conn, error) {
	c := &Conn{}
	if err := c.tcp.init(conn, watcher); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return c, nil
}

// AcceptTLS makes c the server end of a TLS connection. The handshake is part of the first read.
func (c *Conn) AcceptTLS(config *tls.Config) { c.tls = tls.Server(&c.tcp, config) }

// Handshaking reports whether c uses TLS and its handshake has not succeeded.
func (c *Conn) Handshaking() bool { return c.tls != nil && !c.tls.ConnectionState().HandshakeComplete }

// StartTLS makes c the client end of a TLS connection.
func (c *Conn) StartTLS(ctx context.Context, config *tls.Config) error {
	c.tls = tls.Client(&c.tcp, config)
	return c.tls.HandshakeContext(ctx)
}

// Feed hands incoming bytes to sink until it wants no more. What it leaves is kept for the next read.
func (c *Conn) Feed(sink Sink) error {
	if c.tcp.interrupted.Load() {
		return ErrInterrupted
	}
	if len(c.unread) > 0 {
		used, more := sink.Consume(c.unread)
		c.advance(used)
		if !more {
			return nil
		}
	}
	if c.tls != nil {
		return c.feedTLS(sink)
	}
	var err error
	c.borrowed, c.unread, err = c.tcp.feed(sink)
	return err
}

// Ask is WriteAll and then Feed, on a connection just found Quiet. It feeds even if the write
// fails. Where it can, it saves the read that would find the answer still to come.
func (c *Conn) Ask(question [][]byte, sink Sink) (writeErr, err error) {
	if c.tls != nil || c.tcp.watcher == nil {
		return c.WriteAll(question), c.Feed(sink)
	}
	c.tcp.question, c.tcp.questionErr = question, nil
	err = c.Feed(sink)
	c.tcp.question = nil
	return c.tcp.questionErr, err
}

// feedTLS must hold a buffer while it waits, so it takes a large one only during bulk transfers.
func (c *Conn) feedTLS(sink Sink) error {
	for size := smallBuffer; ; {
		c.borrowed = borrow(size)
		n, err := c.tls.Read(*c.borrowed)
		c.unread = (*c.borrowed)[:n]
		used, more := 0, true
		if n > 0 {
			used, more = sink.Consume(c.unread)
		}
		c.advance(used)
		if !more {
			return nil
		}
		if err != nil {
			return err
		}
		size = smallBuffer
		if n >= smallBuffer {
			size = largeBuffer
		}
	}
}

func (c *Conn) advance(n int) {
	if c.unread = c.unread[n:]; len(c.unread) == 0 {
		giveBack(c.borrowed)
		c.unread, c.borrowed = nil, nil
	}
}

// Read reads straight into p, after anything that Feed left.
func (c *Conn) Read(p []byte) (int, error) {
	switch {
	case c.tcp.interrupted.Load():
		return 0, ErrInterrupted
	case len(c.unread) > 0:
		n := copy(p, c.unread)
		c.advance(n)
		return n, nil
	case c.tls != nil:
		return c.tls.Read(p)
	default:
		return c.tcp.Read(p)
	}
}

// Write fails if the peer accepts nothing for the time given to SetWriteStall.
func (c *Conn) Write(p []byte) (int, error) {
	if c.tls != nil {
		return c.tls.Write(p)
	}
	return c.tcp.Write(p)
}

// WriteAll writes the parts in order, in plain text with one system call. It changes the slice.
func (c *Conn) WriteAll(parts [][]byte) error {
	if c.tls == nil {
		return c.tcp.writeAll(parts)
	}
	for _, part := range parts {
		if _, err := c.tls.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// SetReadDeadline costs no timer operation when it moves the deadline later, so it can roll per chunk.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.tcp.SetReadDeadline(t) }

// SetWriteStall bounds how long a write waits without progress. Zero means for ever.
func (c *Conn) SetWriteStall(d time.Duration) { c.tcp.writeStall = d }

// Quiet reports whether the peer has neither closed nor sent anything unread.
// With TLS, the handshake must be over.
func (c *Conn) Quiet() bool {
	return len(c.unread) == 0 && c.tcp.quiet() && (c.tls == nil || c.quietTLS())
}

// quietTLS looks for what the TLS layer has read ahead, which the socket no longer shows.
func (c *Conn) quietTLS() bool {
	c.borrowed, c.tcp.muted = borrow(smallBuffer), true
	n, err := c.tls.Read(*c.borrowed)
	c.unread, c.tcp.muted = (*c.borrowed)[:n], false
	c.advance(0)
	return n == 0 && errors.Is(err, os.ErrDeadlineExceeded)
}

// Interrupt wakes the goroutine that uses c and fails all further reads and writes. It never blocks.
func (c *Conn) Interrupt() { c.tcp.interrupt() }

// CloseWrite tells the peer that nothing more will be sent.
func (c *Conn) CloseWrite() error {
	if c.tls != nil {
		_ = c.tls.CloseWrite() // Fails before a handshake; the FIN is still due.
	}
	return c.tcp.conn.CloseWrite()
}

// Close sends no TLS close_notify, which could block. Where HTTP's framing does not show a reply's end, call CloseWrite first.
func (c *Conn) Close() error { return c.tcp.Close() }

// Reset closes with a TCP reset, so that the peer cannot take the end for a clean one.
func (c *Conn) Reset() error { return errors.Join(c.tcp.conn.SetLinger(0), c.Close()) }

// LocalAddr is this end's address.
func (c *Conn) LocalAddr() net.Addr { return c.tcp.LocalAddr() }

// RemoteAddr is the peer's address.
func (c *Conn) RemoteAddr() net.Addr { return c.tcp.RemoteAddr() }

const (
	smallBuffer = 2 << 10
	largeBuffer = 32 << 10
)

var smallBuffers, largeBuffers sync.Pool

func poolOf(size int) *sync.Pool {
	if size == smallBuffer {
		return &smallBuffers
	}
	return &largeBuffers
}

func borrow(size int) *[]byte {
	if buf, ok := poolOf(size).Get().(*[]byte); ok {
		return buf
	}
	return new(make([]byte, size))
}

func giveBack(buf *[]byte) { poolOf(len(*buf)).Put(buf) }
