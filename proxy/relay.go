package proxy

import (
	"errors"
	"io"
)

// relay passes the engine's reply on. fasthttp writes one of known length, on this goroutine, once the handler has returned.
func (c *call) relay() {
	c.copyReplyHeaders()
	c.setOwnHeaders()
	if reply := c.exchange.Reply(); reply.Length < 0 || reply.Events && reply.Length > 0 { // Events may gain one of the router's.
		c.relayStream()
	} else {
		c.ctx.Response.SetBodyStream((*replyBody)(c), int(reply.Length))
	}
}

// replyBody is a call as a fasthttp.BodyWriterTo. An error from it breaks the connection.
type replyBody call

func (*replyBody) SupportsBodyWriteTo() bool { return true }

func (b *replyBody) WriteTo(w io.Writer) (int64, error) {
	return b.exchange.Reply().Length, b.exchange.Relay(w)
}

// Read is required of a body stream, but fasthttp calls WriteTo.
func (*replyBody) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

func (b *replyBody) Close() error {
	(*call)(b).end()
	return nil
}
