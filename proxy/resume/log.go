package resume

import (
	"bytes"
	"iter"
	"sync"

	"github.com/klauspost/compress/s2"
)

// blockSize is about 40 events, which differ so little that a block of them shrinks to a tenth.
const blockSize = 8 << 10

var blockBuffers = sync.Pool{New: func() any { return new([blockSize]byte) }}

// Log keeps the events that a client has been sent. Most are never needed, so they are
// only copied and compressed here, and not read until a stream breaks. The zero value is empty.
type Log struct {
	blocks [][]byte
	packed int
	open   *[blockSize]byte
	filled int
}

// Add appends bytes of the stream.
func (l *Log) Add(p []byte) {
	if l.open == nil {
		l.open = blockBuffers.Get().(*[blockSize]byte)
	}
	for {
		n := copy(l.open[l.filled:], p)
		l.filled += n
		if p = p[n:]; l.filled < blockSize {
			return
		}
		l.pack()
	}
}

var packBuffers = sync.Pool{New: func() any { return new(make([]byte, s2.MaxEncodedLen(blockSize))) }}

func (l *Log) pack() {
	buffer := packBuffers.Get().(*[]byte)
	defer packBuffers.Put(buffer)
	block := bytes.Clone(s2.Encode(*buffer, l.open[:]))
	l.blocks = append(l.blocks, block)
	l.packed += cap(block)
	l.filled = 0
}

// Size is the memory that the log holds, in bytes.
func (l *Log) Size() int { return blockSize + l.packed }

// Reset empties the log.
func (l *Log) Reset() {
	if l.open != nil {
		blockBuffers.Put(l.open)
	}
	*l = Log{}
}

// Pieces yields what was added. Each piece is valid until the next.
func (l *Log) Pieces() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var buffer []byte
		for _, block := range l.blocks {
			buffer, _ = s2.Decode(buffer, block) // It is our own encoding.
			if !yield(buffer) {
				return
			}
		}
		if l.open != nil {
			yield(l.open[:l.filled])
		}
	}
}
