// Package ports finds loopback addresses for servers that bind them later.
package ports

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

// The range ends below the ports that systems hand out, any of which a connection could take in the meantime.
const first, count = 12_000, 20_000

var (
	start = rand.Uint32N(count) // keeps processes apart
	tried atomic.Uint32
)

// Spare returns a free address, and another each time.
func Spare(ctx context.Context) (address string, err error) {
	for range 100 {
		address = fmt.Sprint("127.0.0.1:", first+(start+tried.Add(1))%count)
		var listener net.Listener
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", fmt.Errorf("find a free port: %w", err)
}
