package zmtp

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
)

// maxMessage bounds a message, all its frames together.
const maxMessage = 256 << 20

const (
	maxFrames  = 16
	maxCommand = 64 << 10
)

const (
	flagMore = 1 << iota
	flagLong
	flagCommand
)

// readFrame reads a command, or a message frame of at most limit bytes.
func readFrame(in *bufio.Reader, limit int) (flags byte, body []byte, err error) {
	var head [9]byte
	if _, err := io.ReadFull(in, head[:2]); err != nil {
		return 0, nil, err
	}
	flags = head[0]
	size := uint64(head[1])
	if kind := flags &^ flagLong; kind == flagCommand {
		limit = maxCommand
	} else if kind > flagMore {
		return 0, nil, fmt.Errorf("%w: a frame has flags %#02x", ErrProtocol, flags)
	}
	if flags&flagLong != 0 {
		if _, err := io.ReadFull(in, head[2:]); err != nil {
			return 0, nil, err
		}
		size = binary.BigEndian.Uint64(head[1:])
	}
	if size > uint64(limit) {
		return 0, nil, fmt.Errorf("%w: a frame claims %d bytes", ErrTooLarge, size)
	}
	// The buffer grows as the bytes arrive, because size comes from the peer and may be false.
	body, err = io.ReadAll(io.LimitReader(in, int64(size)))
	if err == nil && len(body) < int(size) {
		err = io.ErrUnexpectedEOF
	}
	return flags, body, err
}

func appendFrame(wire []byte, flags byte, body []byte) []byte {
	if len(body) > math.MaxUint8 {
		wire = binary.BigEndian.AppendUint64(append(wire, flags|flagLong), uint64(len(body)))
	} else {
		wire = append(wire, flags, byte(len(body)))
	}
	return append(wire, body...)
}

func appendMessage(wire []byte, frames [][]byte) []byte {
	for i, frame := range frames {
		var flags byte
		if i < len(frames)-1 {
			flags = flagMore
		}
		wire = appendFrame(wire, flags, frame)
	}
	return wire
}

func appendCommand(wire []byte, name string, data []byte) []byte {
	return appendFrame(wire, flagCommand, append(appendName(nil, name), data...))
}

// appendName appends a name after its one-byte length.
func appendName(wire []byte, name string) []byte {
	return append(append(wire, byte(len(name))), name...)
}

// cutName reads a name that appendName wrote, and returns the bytes after it.
func cutName(wire []byte) (name, rest []byte, ok bool) {
	if len(wire) == 0 || int(wire[0]) >= len(wire) {
		return nil, nil, false
	}
	end := 1 + int(wire[0])
	return wire[1:end], wire[end:], true
}
