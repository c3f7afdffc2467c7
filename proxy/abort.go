package proxy

import (
	"context"
	"sync"

	"github.com/warmgate/warmgate/proxy/socket"
)

// abortSwitch lets another goroutine end whatever a leg is waiting for. It does
// the work of context.AfterFunc, whose allocations every open stream would hold.
type abortSwitch struct {
	mu      sync.Mutex
	aborted bool
	current socket.Aborter
}

// Abort ends the wait in progress and all later ones. It may be called from any goroutine, and never blocks.
func (a *abortSwitch) Abort() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.aborted = true
	if a.current != nil {
		a.current.Abort()
	}
}

// onAbort makes target the thing to abort, or nothing if it is nil.
func (a *abortSwitch) onAbort(target socket.Aborter) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.current = target
	if a.aborted && target != nil {
		target.Abort()
	}
}

func (a *abortSwitch) isAborted() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.aborted
}

// rearm undoes an earlier attempt's Abort, unless the request itself has been cancelled.
func (a *abortSwitch) rearm(request context.Context) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.aborted = a.aborted && request.Err() != nil
}

type cancelOnAbort context.CancelFunc

func (cancel cancelOnAbort) Abort() { cancel() }
