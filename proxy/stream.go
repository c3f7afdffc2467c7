package proxy

import (
	"strconv"
	"sync"

	"github.com/warmgate/warmgate/proxy/http1"
)

// maxCopied is the longest piece that is cheaper to copy beside its framing than to write apart from it.
const maxCopied = 4 << 10

var frames = sync.Pool{New: func() any { return new(make([]byte, 0, 2*maxCopied)) }}

// stream writes a reply of unknown length beneath fasthttp, whose own writer would hold 4 KB for as long as it lasts.
type stream struct {
	conn    *clientConn
	head    []byte // until it goes out, with the first piece
	chunked bool   // else the connection's end is the reply's
}

// replyAsStream serves HTTP/1.0 too, which nginx speaks by default and which has no chunks.
func (c *call) replyAsStream() {
	ctx, header := c.ctx, &c.ctx.Response.Header
	s := &stream{conn: c.conn, chunked: ctx.Request.Header.IsHTTP11()}
	header.SetContentLength(http1.Chunked)
	if !s.chunked {
		header.SetContentLength(http1.UntilClose)
		header.Del("Transfer-Encoding")
	}
	if !s.chunked || ctx.Request.Header.ConnectionClose() {
		ctx.SetConnectionClose()
	}
	s.head, s.conn.answered = header.Header(), true
	var err error
	c.outcome, err = c.forwarder.answer.relay(s)
	c.end() // This comes before the client can see the end and ask again.
	if err == nil {
		err = s.send(nil)
	}
	if err == nil && !s.chunked {
		err = s.conn.CloseWrite() // Under TLS, only close_notify shows that such a reply is whole (RFC 9112, section 9.8).
	}
	if err == nil {
		return
	}
	ctx.SetConnectionClose()
	if !s.chunked {
		_ = s.conn.Reset() // With no last chunk to leave out, the only way to tell that the reply is not whole.
	}
}

func (s *stream) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if err := s.send(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// send writes a piece with one system call. An empty one ends the reply.
func (s *stream) send(p []byte) error {
	buffer := frames.Get().(*[]byte)
	defer frames.Put(buffer)
	frame, end := append(*buffer, s.head...), ""
	s.head = nil
	if s.chunked {
		end = "\r\n"
		frame = append(strconv.AppendInt(frame, int64(len(p)), 16), end...)
	}
	if len(p) > maxCopied {
		return s.conn.WriteAll([][]byte{frame, p, []byte(end)})
	}
	_, err := s.conn.Conn.Write(append(append(frame, p...), end...))
	return err
}
