package socket

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// Aborter is told of a hang-up. Abort runs on another goroutine and must not block.
type Aborter interface {
	Abort()
}

// maxEarly bounds what the portable method reads ahead. A peer that pipelines more goes unwatched.
const maxEarly = 64 << 10

type hangup struct {
	watcher *Watcher // nil: the portable method
	watchID uint64
	gone    atomic.Bool

	mu      sync.Mutex
	aborter Aborter

	early     []byte // what the portable method read while looking for the end
	readAhead sync.WaitGroup
}

// Watch calls a.Abort if the peer closes or half-closes, or c is interrupted, before Unwatch.
// Nothing may read from c in between.
func (c *Conn) Watch(a Aborter) {
	t := &c.tcp
	t.mu.Lock()
	t.aborter = a
	t.mu.Unlock()
	switch {
	case t.gone.Load() || t.interrupted.Load():
		a.Abort()
	case t.watcher == nil:
		t.timerAt = time.Time{}
		_ = t.conn.SetReadDeadline(t.timerAt) // If it is closed, the read says so.
		t.readAhead.Go(t.readToEnd)
	}
}

// Unwatch ends Watch. Once it returns, Abort is not running and will not be called.
func (c *Conn) Unwatch() {
	t := &c.tcp
	t.mu.Lock()
	t.aborter = nil
	t.mu.Unlock()
	if t.watcher == nil {
		t.wakeReader()
		t.readAhead.Wait()
	}
}

// readToEnd reads rather than peeks, since a FIN hides behind a TLS alert or a pipelined request.
func (c *tcpConn) readToEnd() {
	var buf [512]byte
	for len(c.early) < maxEarly {
		n, err := c.conn.Read(buf[:])
		c.early = append(c.early, buf[:n]...)
		if err != nil {
			if !errors.Is(err, os.ErrDeadlineExceeded) {
				c.hungUp()
			}
			return
		}
	}
}

func (c *tcpConn) takeEarly(p []byte) int {
	n := copy(p, c.early)
	if c.early = c.early[n:]; len(c.early) == 0 {
		c.early = nil
	}
	return n
}

func (c *tcpConn) hungUp() {
	c.gone.Store(true)
	c.wakeReader()
	c.abortWatch()
}

func (c *tcpConn) abortWatch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.aborter != nil {
		c.aborter.Abort()
	}
}

// wakeReader makes await look at the socket again.
func (c *tcpConn) wakeReader() {
	_ = c.conn.SetReadDeadline(longAgo) // Fails only when closed, and then nobody waits.
}
