// Package zmtp is a small ZeroMQ client: SUB and DEALER sockets over TCP, with the NULL
// mechanism of ZMTP 3.1 (https://rfc.zeromq.org/spec/37/). It starts no goroutine and never reconnects.
package zmtp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// These errors say how a peer is at fault.
var (
	ErrProtocol = errors.New("the peer does not speak ZeroMQ as expected")
	ErrTooLarge = errors.New("a ZeroMQ message is too large")
	ErrSilent   = errors.New("the ZeroMQ peer has stopped answering")
)

// These are how many heartbeat intervals may pass without a byte from the peer. Giving up during the handshake
// costs nothing. Giving up later loses messages, so that wait must outlast the stalls of an overloaded host.
const (
	handshakeHeartbeats = 3
	silentHeartbeats    = 10
)

// Conn is a connection to one peer, for use by one goroutine. It closes when the context that it was dialled with
// ends, and cannot be used after an error. Heartbeats are exchanged only while Receive waits.
type Conn struct {
	ctx       context.Context
	tcp       net.Conn
	unwatch   func() bool
	in        *bufio.Reader
	heartbeat time.Duration
	greeted   bool
	pings     bool // the peer speaks 3.1; 3.0 has no heartbeats, so TCP's keep-alive must do
}

// Close ends the connection.
func (c *Conn) Close() error {
	c.unwatch()
	return c.tcp.Close()
}

// Send writes one message.
func (c *Conn) Send(frames ...[]byte) error {
	return c.contextCause(c.write(appendMessage(nil, frames)))
}

// Receive waits for the next message. Its frames are the caller's to keep.
func (c *Conn) Receive() ([][]byte, error) {
	var message [][]byte
	for limit := maxMessage; len(message) < maxFrames; {
		flags, body, err := readFrame(c.in, limit)
		if err == nil && flags&flagCommand != 0 {
			if err = c.handleCommand(body); err == nil {
				continue
			}
		}
		if err != nil {
			return nil, c.contextCause(err)
		}
		message = append(message, body)
		limit -= len(body)
		if flags&flagMore == 0 {
			return message, nil
		}
	}
	return nil, fmt.Errorf("%w: over %d frames", ErrTooLarge, maxFrames)
}

func (c *Conn) handleCommand(command []byte) error {
	const ttlSize, maxContext = 2, 16
	switch name, data, ok := cutName(command); {
	case !ok:
		return fmt.Errorf("%w: a command has no name", ErrProtocol)
	case string(name) == "ERROR":
		return fmt.Errorf("%w: it reports an error", ErrProtocol)
	case string(name) == "PING" && len(data) >= ttlSize:
		return c.write(appendCommand(nil, "PONG", data[ttlSize:min(len(data), ttlSize+maxContext)]))
	}
	return nil
}

func (c *Conn) ping() error {
	return c.write(appendCommand(nil, "PING", []byte{0, 0})) // No time to live: a slow reader is not a dead one.
}

func (c *Conn) write(wire []byte) error {
	_ = c.tcp.SetWriteDeadline(time.Now().Add(silentHeartbeats * c.heartbeat)) // If it is closed, Write says so.
	_, err := c.tcp.Write(wire)
	return err
}

// read waits for bytes. It pings a quiet peer, to tell an idle one from a frozen one.
func (c *Conn) read(p []byte) (int, error) {
	for beats := 1; ; beats++ {
		_ = c.tcp.SetReadDeadline(time.Now().Add(c.heartbeat)) // If it is closed, Read says so.
		n, err := c.tcp.Read(p)
		switch {
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return n, err
		case !c.greeted && beats == handshakeHeartbeats, c.pings && beats == silentHeartbeats:
			return 0, ErrSilent
		case c.pings:
			if err := c.ping(); err != nil {
				return 0, err
			}
		}
	}
}

// contextCause returns the cause of the context's end, if it has ended, in place of the closed-socket error that
// follows from it.
func (c *Conn) contextCause(err error) error {
	if err != nil && c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	return err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
