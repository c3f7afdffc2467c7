package upstream

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/warmgate/warmgate/proxy/http1"
)

// Preview hands the start of the reply's payload to take, until that wants no more or limit has passed.
// Relay goes on from there, and waits idleLimit for its first piece.
func (c *Conn) Preview(take func(p []byte) (more bool), limit, idleLimit time.Duration) error {
	if c.body.Done() {
		return nil
	}
	_ = c.socket.SetReadDeadline(time.Now().Add(limit)) // If it is closed, the read says so.
	err := c.socket.Feed(previewSink{c, take})
	_ = c.socket.SetReadDeadline(time.Now().Add(idleLimit))
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, io.EOF) && c.Reply.Length == http1.UntilClose {
		return c.err
	}
	return unexpected(err)
}

type previewSink struct {
	*Conn
	take func(p []byte) (more bool)
}

func (s previewSink) Consume(p []byte) (used int, more bool) {
	payload, used, err := s.body.Decode(p)
	s.err = err
	return used, s.take(payload) && err == nil && !s.body.Done()
}
