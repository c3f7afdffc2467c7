package proxy

import (
	"errors"
	"io"
	"net"

	"github.com/warmgate/warmgate/internal/http1"
)

// relay hands the engine's reply to fasthttp, which runs it on this goroutine once the handler has returned.
func (c *call) relay() {
	c.copyReplyHeaders()
	c.setOwnHeaders()
	reply := c.exchange.Reply()
	length := reply.Length
	if length < 0 || reply.Events { // fasthttp flushes each piece only of a chunked body.
		length = http1.Chunked
	}
	if length == http1.Chunked && !c.ctx.Request.Header.IsHTTP11() {
		c.relayUntilClose()
		return
	}
	c.ctx.Response.SetBodyStream((*replyBody)(c), int(length))
}

// relayUntilClose serves HTTP/1.0, which nginx speaks by default and which has no chunks.
func (c *call) relayUntilClose() {
	ctx, conn := c.ctx, c.conn
	ctx.Response.Header.SetContentLength(http1.UntilClose)
	ctx.Response.Header.Del("Transfer-Encoding")
	ctx.SetConnectionClose()
	_, err := conn.Write(ctx.Response.Header.Header())
	if err == nil {
		err = c.exchange.Relay(conn)
	}
	c.end()
	if err != nil {
		_ = conn.Reset() // The only way to tell such a client that the reply is not whole.
	}
	ctx.HijackSetNoResponse(true)
	ctx.Hijack(func(net.Conn) {})
}

// replyBody is a call as a fasthttp.BodyWriterTo. An error from it breaks the connection without the
// last chunk; SetBodyStreamWriter cannot fail, and would pass a cut reply off as whole.
type replyBody call

func (*replyBody) SupportsBodyWriteTo() bool { return true }

func (b *replyBody) WriteTo(w io.Writer) (int64, error) {
	length := max(b.exchange.Reply().Length, 0)
	return length, b.exchange.Relay(w)
}

// Read is required of a body stream, but fasthttp calls WriteTo.
func (*replyBody) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

func (b *replyBody) Close() error {
	(*call)(b).end()
	return nil
}
