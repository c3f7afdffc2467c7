package dispatch

import (
	"context"
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/socket"
)

// abortState lets another goroutine end whatever a request is waiting for. It stands in
// for a context on the hot path, where one would cost allocations and a goroutine.
type abortState struct {
	mu      sync.Mutex
	aborted bool
	current socket.Aborter
}

// Abort ends the request because its client has gone. It may be called from any goroutine, and never blocks.
func (a *abortState) Abort() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.aborted = true; a.current != nil {
		a.current.Abort()
	}
}

// onAbort makes target the thing to abort, or nothing if it is nil.
func (a *abortState) onAbort(target socket.Aborter) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current = target; a.aborted && target != nil {
		target.Abort()
	}
}

func (a *abortState) isAborted() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.aborted
}

type cancelOnAbort context.CancelFunc

func (cancel cancelOnAbort) Abort() { cancel() }

// context returns one that ends after timeout or on Abort, for the slow paths.
func (a *abortState) context(timeout time.Duration) (ctx context.Context, done func()) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	a.onAbort(cancelOnAbort(cancel))
	return ctx, func() {
		a.onAbort(nil)
		cancel()
	}
}
