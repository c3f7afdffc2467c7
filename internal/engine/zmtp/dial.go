package zmtp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"time"
)

// Dialer makes connections. Its zero value is ready for use.
type Dialer struct {
	// Heartbeat is how long a peer may be quiet before it is pinged. The default is 2 s. The connection fails
	// after ten such intervals, or after three during the handshake.
	Heartbeat time.Duration
}

// Subscribe connects to a PUB socket for the messages whose first frame starts with topic.
// A 3.1 peer has received the subscription by the time that Subscribe returns.
func (d Dialer) Subscribe(ctx context.Context, address, topic string) (*Conn, error) {
	return d.dial(ctx, address, func(c *Conn) error { return c.subscribe(topic) })
}

// Dealer connects to a ROUTER socket.
func (d Dialer) Dealer(ctx context.Context, address string) (*Conn, error) {
	return d.dial(ctx, address, func(c *Conn) error { return c.handshake("DEALER", "ROUTER") })
}

func (d Dialer) dial(ctx context.Context, address string, open func(*Conn) error) (*Conn, error) {
	heartbeat := cmp.Or(d.Heartbeat, 2*time.Second)
	dialer := net.Dialer{
		Timeout:         handshakeHeartbeats * heartbeat,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: heartbeat, Interval: heartbeat, Count: silentHeartbeats},
	}
	tcp, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := newConn(ctx, tcp, heartbeat)
	if err := open(c); err != nil {
		c.Close()
		return nil, fmt.Errorf("handshake with %s: %w", address, c.contextCause(err))
	}
	return c, nil
}

func newConn(ctx context.Context, tcp net.Conn, heartbeat time.Duration) *Conn {
	c := &Conn{ctx: ctx, tcp: tcp, heartbeat: heartbeat}
	c.in = bufio.NewReaderSize(readerFunc(c.read), 16<<10)
	c.unwatch = context.AfterFunc(ctx, func() { tcp.Close() })
	return c
}

func (c *Conn) subscribe(topic string) error {
	if err := c.handshake("SUB", "PUB", "XPUB"); err != nil {
		return err
	}
	if !c.pings {
		return c.Send(append([]byte{1}, topic...)) // In 3.0 a subscription is a message.
	}
	if err := c.write(appendCommand(nil, "SUBSCRIBE", []byte(topic))); err != nil {
		return err
	}
	// Nothing acknowledges a subscription, but commands are read in order.
	if err := c.ping(); err != nil {
		return err
	}
	_, err := c.in.Peek(1)
	return err
}

// These are offsets in a ZMTP greeting.
const (
	signatureEnd   = 9
	majorVersion   = 10
	minorVersion   = 11
	mechanismStart = 12
	mechanismEnd   = 32
)

var greeting = [64]byte{0: 0xff, signatureEnd: 0x7f, 3, 1, 'N', 'U', 'L', 'L'}

const socketType = "Socket-Type"

func (c *Conn) handshake(self string, peers ...string) error {
	if err := c.write(greeting[:]); err != nil {
		return err
	}
	var theirs [len(greeting)]byte
	if _, err := io.ReadFull(c.in, theirs[:mechanismStart]); err != nil {
		return err
	}
	if theirs[0] != 0xff || theirs[signatureEnd]&1 == 0 || theirs[majorVersion] < 3 {
		return fmt.Errorf("%w: its greeting is not that of ZMTP 3", ErrProtocol)
	}
	if _, err := io.ReadFull(c.in, theirs[mechanismStart:]); err != nil {
		return err
	}
	if !bytes.Equal(theirs[mechanismStart:mechanismEnd], greeting[mechanismStart:mechanismEnd]) {
		return fmt.Errorf("%w: it asks for authentication", ErrProtocol)
	}

	if err := c.write(appendReady(nil, self)); err != nil {
		return err
	}
	flags, command, err := readFrame(c.in, maxCommand)
	if err != nil {
		return err
	}
	name, properties, _ := cutName(command)
	if flags&flagCommand == 0 || string(name) != "READY" || !slices.Contains(peers, property(properties, socketType)) {
		return fmt.Errorf("%w: it is not a %s socket", ErrProtocol, peers[0])
	}
	c.greeted = true
	c.pings = theirs[majorVersion] > 3 || theirs[minorVersion] > 0
	return nil
}

func appendReady(wire []byte, self string) []byte {
	properties := binary.BigEndian.AppendUint32(appendName(nil, socketType), uint32(len(self)))
	return appendCommand(wire, "READY", append(properties, self...))
}

// property returns a value from a READY command, or "".
func property(properties []byte, wanted string) string {
	for {
		name, rest, ok := cutName(properties)
		if !ok || len(rest) < 4 {
			return ""
		}
		size, rest := binary.BigEndian.Uint32(rest), rest[4:]
		if uint64(size) > uint64(len(rest)) {
			return ""
		}
		if bytes.EqualFold(name, []byte(wanted)) {
			return string(rest[:size])
		}
		properties = rest[size:]
	}
}
