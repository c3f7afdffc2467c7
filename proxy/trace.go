package proxy

import (
	"net"
	"time"

	"github.com/warmgate/warmgate/routing"
)

// A Trace observes what a Server does. Its methods are called on the
// request's path, from many goroutines. They must not block or keep their arguments.
type Trace interface {
	// HandshakeFailed tells of a client whose TLS handshake failed.
	HandshakeFailed()
	// FieldsDropped tells how many router-only fields and headers were taken out of a request.
	FieldsDropped(n int)
	// Retried tells of an attempt that failed on a replica and was made again.
	Retried(replica, cause string)
	// Prefilled tells of a prefill leg that succeeded.
	Prefilled(model, replica string, took time.Duration, prediction routing.Prediction)
	// FirstToken tells of a stream's first generated text. The function that it returns gets the gap before each later one.
	FirstToken(model, replica string, wait time.Duration) (tokenGap func(time.Duration))
	// Ended tells of each request, before its connection takes the next.
	Ended(request *routing.Request, client net.Addr)
}

// NoTrace observes nothing. A Trace that needs only some of the methods can embed it.
type NoTrace struct{}

// HandshakeFailed implements Trace.
func (NoTrace) HandshakeFailed() {}

// FieldsDropped implements Trace.
func (NoTrace) FieldsDropped(int) {}

// Retried implements Trace.
func (NoTrace) Retried(_, _ string) {}

// Prefilled implements Trace.
func (NoTrace) Prefilled(_, _ string, _ time.Duration, _ routing.Prediction) {}

// FirstToken implements Trace.
func (NoTrace) FirstToken(_, _ string, _ time.Duration) func(time.Duration) {
	return func(time.Duration) {}
}

// Ended implements Trace.
func (NoTrace) Ended(*routing.Request, net.Addr) {}
