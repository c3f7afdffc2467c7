package socket

import (
	"errors"
	"net"
	"sync/atomic"
	"syscall"
	"time"
)

// longAgo, as a deadline, wakes whoever waits on the socket.
var longAgo = time.Unix(1, 0)

// tcpConn is the layer below TLS. It makes its own system calls inside the runtime poller's callbacks.
type tcpConn struct {
	conn *net.TCPConn
	raw  syscall.RawConn

	reader
	writer
	hangup

	interrupted atomic.Bool
}

func (c *tcpConn) init(conn *net.TCPConn, watcher *Watcher) (err error) {
	c.conn = conn
	if c.raw, err = conn.SyscallConn(); err != nil {
		return err
	}
	// The callbacks are bound once, because a method value allocates each time that it is taken.
	c.onReadable, c.onWritable, c.onPeek = c.readable, c.writable, c.peek
	// A socket that cannot be added still works, by the portable method.
	if watcher != nil && watcher.add(c) == nil {
		c.watcher = watcher
	}
	return nil
}

func (c *tcpConn) interrupt() {
	c.interrupted.Store(true)
	_ = c.conn.SetDeadline(longAgo) // Fails only when closed, and then nobody waits.
	c.abortWatch()
}

func (c *tcpConn) Close() error {
	if c.watcher != nil {
		c.watcher.remove(c)
	}
	return c.conn.Close()
}

func (c *tcpConn) LocalAddr() net.Addr  { return c.conn.LocalAddr() }
func (c *tcpConn) RemoteAddr() net.Addr { return c.conn.RemoteAddr() }

func (c *tcpConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *tcpConn) SetWriteDeadline(t time.Time) error { return c.conn.SetWriteDeadline(t) }
