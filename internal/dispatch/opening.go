package dispatch

import (
	"net/http"
	"time"
)

// Bounds on holding back the events that come before a decoder's first text.
const (
	maxOpeningTime  = time.Second
	maxOpeningBytes = 64 << 10
)

const causeStreamError = "engine_stream_error"

// opening is the start of a decoder's stream, read but not yet relayed.
type opening struct {
	bytes  []byte
	blamed bool // for an error event among them
}

// awaitText keeps a failed transfer retriable. vLLM reports one under a 200, as an error event just
// after the role's, and TensorRT-LLM by cutting the stream.
func (x *Exchange) awaitText() *failure {
	l, idleLimit := &x.main, x.settings.StreamIdleTimeout
	if l.conn.Reply.Status != http.StatusOK || !l.conn.Reply.Events {
		return nil
	}
	x.observer.Reset(x.Route.API, true)
	texts := 0
	err := l.conn.Preview(func(p []byte) bool {
		x.opening.bytes = append(x.opening.bytes, p...)
		texts = x.observer.Observe(p)
		return texts == 0 && !x.observer.Failed && !x.observer.Ended && len(x.opening.bytes) < maxOpeningBytes
	}, min(maxOpeningTime, idleLimit), idleLimit)
	switch {
	case err != nil:
		return x.judge(l, err, idleLimit)
	case x.observer.Failed && texts == 0:
		x.streamErred()
		x.opening.blamed = true
		return &failure{leg: l, cause: causeStreamError, accepted: true}
	default:
		return nil
	}
}
