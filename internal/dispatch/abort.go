package dispatch

import (
	"context"
	"sync"
	"time"

	"github.com/warmgate/warmgate/proxy/socket"
)

// abortState lets another goroutine end whatever a request or a leg is waiting for. It stands in
// for a context on the hot path, where one would cost allocations and a goroutine.
type abortState struct {
	mu      sync.Mutex
	aborted bool
	current socket.Aborter
}

// Abort ends the wait in progress and all later ones. It may be called from any goroutine, and never blocks.
func (a *abortState) Abort() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.aborted = true
	if a.current != nil {
		a.current.Abort()
	}
}

// onAbort makes target the thing to abort, or nothing if it is nil.
func (a *abortState) onAbort(target socket.Aborter) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.current = target
	if a.aborted && target != nil {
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

// Abort ends the request because its client has gone. It may be called from any goroutine, and never blocks.
func (x *Exchange) Abort() {
	x.waits.Abort()
	x.main.Abort()
	x.prefill.Abort()
}

func (x *Exchange) isAborted() bool { return x.waits.isAborted() }

// rearm readies a leg for another use after the other leg's failure aborted it.
func (x *Exchange) rearm(l *leg) {
	l.mu.Lock()
	was := l.aborted
	l.aborted = false
	l.mu.Unlock()
	if was && x.isAborted() {
		l.Abort()
	}
}
