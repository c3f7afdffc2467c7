package media

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	timeoutMemory = time.Minute
	maxTimeouts   = 1024
)

// impatientResolver remembers the names whose look-ups have timed out.
type impatientResolver struct {
	Resolver
	mu       sync.Mutex
	timedOut map[string]time.Time
}

// RememberTimeouts wraps a resolver so that a name that has just timed out fails at once. Where
// a firewall drops the router's queries, each turn of a chat with an image would otherwise wait.
func RememberTimeouts(r Resolver) Resolver {
	return &impatientResolver{Resolver: r, timedOut: map[string]time.Time{}}
}

func (r *impatientResolver) LookupNetIP(ctx context.Context, network, name string) ([]netip.Addr, error) {
	r.mu.Lock()
	at, known := r.timedOut[name]
	r.mu.Unlock()
	if known && time.Since(at) < timeoutMemory {
		return nil, context.DeadlineExceeded
	}
	addresses, err := r.Resolver.LookupNetIP(ctx, network, name)
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(r.timedOut) == maxTimeouts {
			clear(r.timedOut)
		}
		r.timedOut[name] = time.Now()
	}
	return addresses, err
}
