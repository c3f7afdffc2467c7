// Package http1 parses the parts of HTTP/1.1 that a proxy handles in place: the heads of replies, and the framing
// of bodies. It does no I/O.
package http1

import "errors"

// These values stand for the length of a body that has no Content-Length. They equal fasthttp's.
const (
	Chunked    = -1 // the body has chunked framing
	UntilClose = -2 // the body ends when the connection does
)

// ErrBadChunk means that chunked framing (RFC 9112, section 7.1) is broken.
var ErrBadChunk = errors.New("malformed chunked encoding")

// maxChunkMetadata bounds a chunk's extensions, and a body's trailers.
const maxChunkMetadata = 16 << 10

type bodyState uint8

const (
	finished bodyState = iota
	sized
	untilClose
	sizeStart
	sizeDigits
	sizeSpace
	extension
	sizeLF
	chunkData
	dataCR
	dataLF
	trailerStart
	trailerLine
	trailerLF
	lastLF
)

// Body strips the framing from a message body that arrives in arbitrary pieces.
type Body struct {
	left     int64
	metadata int32
	state    bodyState
}

// NewBody returns a Body for a message of the given length, which may also be [Chunked] or [UntilClose].
func NewBody(length int64) Body {
	switch length {
	case 0:
		return Body{state: finished}
	case Chunked:
		return Body{state: sizeStart}
	case UntilClose:
		return Body{state: untilClose}
	default:
		return Body{state: sized, left: length}
	}
}

// Done reports whether the body's last byte has been decoded.
func (b *Body) Done() bool { return b.state == finished }

// Decode strips the framing from p, the next piece of the body, and returns the payload. It works in place, so
// payload points into p. It uses all of p unless the body ends within it. Its only error is [ErrBadChunk].
func (b *Body) Decode(p []byte) (payload []byte, used int, err error) {
	if b.state == untilClose {
		return p, len(p), nil
	}
	for used < len(p) && b.state != finished {
		if b.state != sized && b.state != chunkData {
			if !b.step(p[used]) {
				return payload, used, ErrBadChunk
			}
			used++
			continue
		}
		n := int(min(b.left, int64(len(p)-used)))
		if payload == nil {
			payload = p[used : used+n]
		} else {
			payload = append(payload, p[used:used+n]...) // Moves down within p.
		}
		used += n
		b.left -= int64(n)
		if b.left == 0 {
			if b.state == sized {
				b.state = finished
			} else {
				b.state = dataCR
			}
		}
	}
	return payload, used, nil
}

// step consumes one byte of framing, and reports whether it is valid. Only CRLF ends a line, because parsers that
// differ on that let requests be smuggled.
func (b *Body) step(c byte) bool {
	switch b.state {
	case sizeStart, sizeDigits:
		return b.sizeByte(c)
	case sizeSpace:
		return b.afterSize(c)
	case extension:
		return b.metadataByte(c, extension, sizeLF)
	case sizeLF:
		b.state = chunkData
		b.metadata = 0
		if b.left == 0 {
			b.state = trailerStart
		}
	case dataCR:
		b.state = dataLF
		return c == '\r'
	case dataLF:
		b.state = sizeStart
	case trailerStart:
		return b.metadataByte(c, trailerLine, lastLF)
	case trailerLine:
		return b.metadataByte(c, trailerLine, trailerLF)
	case trailerLF:
		b.state = trailerStart
	default:
		b.state = finished
	}
	return c == '\n'
}

func (b *Body) sizeByte(c byte) bool {
	var digit byte
	switch lower := c | 0x20; {
	case '0' <= c && c <= '9':
		digit = c - '0'
	case 'a' <= lower && lower <= 'f':
		digit = lower - 'a' + 10
	default:
		return b.state == sizeDigits && b.afterSize(c)
	}
	b.state = sizeDigits
	b.left = b.left<<4 | int64(digit)
	b.metadata++
	return b.left < 1<<56 && b.metadata <= maxChunkMetadata
}

func (b *Body) afterSize(c byte) bool {
	if c == ' ' || c == '\t' {
		return b.metadataByte(c, sizeSpace, sizeLF)
	}
	return (c == '\r' || c == ';') && b.metadataByte(c, extension, sizeLF)
}

func (b *Body) metadataByte(c byte, within, atCR bodyState) bool {
	b.state = within
	if c == '\r' {
		b.state = atCR
	}
	b.metadata++
	return c != '\n' && b.metadata <= maxChunkMetadata
}
