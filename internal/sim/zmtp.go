package sim

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
)

// This file is as much of ZMTP 3.1 (https://rfc.zeromq.org/spec/37/) as a bound socket needs.

// The flags of a frame.
const (
	frameMore = 1 << iota
	frameLong
	frameCommand
)

// Peers send only subscriptions and replay requests, which are small.
const (
	maxPeerFrame  = 1 << 16
	maxPeerFrames = 8
)

var errBadPeer = errors.New("the peer does not speak ZMTP 3 as this socket needs")

// peer is one ZeroMQ connection. Each message is one Write, so several goroutines may send.
type peer struct {
	conn net.Conn
	in   *bufio.Reader
}

// handshake exchanges greetings as a socket of socketType, and fails unless the peer is one of peerTypes.
func handshake(conn net.Conn, socketType string, peerTypes ...string) (*peer, error) {
	p := &peer{conn: conn, in: bufio.NewReader(conn)}
	ours := [64]byte{0: 0xFF, 9: 0x7F, 10: 3, 11: 1, 12: 'N', 'U', 'L', 'L'}
	if err := p.send(ours[:]); err != nil {
		return nil, err
	}
	var theirs [64]byte
	if _, err := io.ReadFull(p.in, theirs[:]); err != nil {
		return nil, err
	}
	if theirs[0] != 0xFF || theirs[9] != 0x7F || theirs[10] < 3 || !bytes.Equal(theirs[12:32], ours[12:32]) {
		return nil, errBadPeer
	}
	if err := p.send(command("READY", socketTypeProperty(socketType))); err != nil {
		return nil, err
	}
	flags, body, err := p.readFrame()
	if err != nil {
		return nil, err
	}
	name, properties := splitCommand(body)
	declared := func(t string) bool { return bytes.Contains(properties, socketTypeProperty(t)) }
	if flags&frameCommand == 0 || name != "READY" || !slices.ContainsFunc(peerTypes, declared) {
		return nil, errBadPeer
	}
	return p, nil
}

func (p *peer) send(wire []byte) error {
	_, err := p.conn.Write(wire)
	return err
}

// receive returns the next message, and answers heartbeats while it waits. A subscription
// command comes back as the message that it was in ZMTP 3.0: 1 or 0, then the topic.
func (p *peer) receive() ([][]byte, error) {
	var frames [][]byte
	for len(frames) < maxPeerFrames {
		flags, body, err := p.readFrame()
		if err != nil {
			return nil, err
		}
		if flags&frameCommand == 0 {
			frames = append(frames, body)
			if flags&frameMore == 0 {
				return frames, nil
			}
			continue
		}
		switch name, data := splitCommand(body); {
		case name == "SUBSCRIBE":
			return [][]byte{append([]byte{1}, data...)}, nil
		case name == "CANCEL":
			return [][]byte{append([]byte{0}, data...)}, nil
		case name == "PING" && len(data) >= 2: // a time to live, then what to echo
			if err := p.send(command("PONG", data[2:])); err != nil {
				return nil, err
			}
		}
	}
	return nil, errBadPeer
}

func (p *peer) readFrame() (flags byte, body []byte, err error) {
	if flags, err = p.in.ReadByte(); err != nil {
		return 0, nil, err
	}
	var length [8]byte
	field := length[7:]
	if flags&frameLong != 0 {
		field = length[:]
	}
	if _, err := io.ReadFull(p.in, field); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint64(length[:])
	if size > maxPeerFrame {
		return 0, nil, errBadPeer
	}
	body = make([]byte, size)
	_, err = io.ReadFull(p.in, body)
	return flags, body, err
}

// multipart returns a message as it goes on the wire.
func multipart(frames ...[]byte) (wire []byte) {
	last := len(frames) - 1
	for _, body := range frames[:last] {
		wire = appendFrame(wire, frameMore, body)
	}
	return appendFrame(wire, 0, frames[last])
}

func command(name string, data []byte) []byte {
	return appendFrame(nil, frameCommand, slices.Concat([]byte{byte(len(name))}, []byte(name), data))
}

func splitCommand(body []byte) (name string, data []byte) {
	if len(body) == 0 || int(body[0]) >= len(body) {
		return "", nil
	}
	end := 1 + int(body[0])
	return string(body[1:end]), body[end:]
}

func socketTypeProperty(socketType string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte("\x0bSocket-Type"), uint32(len(socketType))), socketType...)
}

func appendFrame(wire []byte, flags byte, body []byte) []byte {
	if len(body) > 0xFF {
		wire = binary.BigEndian.AppendUint64(append(wire, flags|frameLong), uint64(len(body)))
	} else {
		wire = append(wire, flags, byte(len(body)))
	}
	return append(wire, body...)
}
