package proxy

import (
	"errors"
	"io"
)

// reply passes the forwarder's answer on. fasthttp writes one of known length, on this goroutine, once the handler has returned.
func (c *call) reply() {
	c.copyReplyHeaders()
	c.setOwnHeaders()
	if answer := &c.forwarder.answer; answer.isStream() {
		c.replyAsStream()
	} else {
		c.outcome.Status = answer.head.Status // fasthttp never asks for the body of a 204, say.
		c.ctx.Response.SetBodyStream((*replyBody)(c), int(answer.head.Length))
	}
}

// replyBody is a call as a fasthttp.BodyWriterTo. An error from it breaks the connection.
type replyBody call

func (*replyBody) SupportsBodyWriteTo() bool { return true }

func (b *replyBody) WriteTo(w io.Writer) (n int64, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			b.server.logPanic(cause)
			b.outcome.Cause = errInternal.Code
			err = errInternal
		}
	}()
	b.outcome, err = b.forwarder.answer.relay(w)
	return b.forwarder.answer.head.Length, err
}

// Read is required of a body stream, but fasthttp calls WriteTo.
func (*replyBody) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

func (b *replyBody) Close() error {
	(*call)(b).end()
	return nil
}
