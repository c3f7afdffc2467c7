package load

import (
	"context"
	"net"
)

// closeWithContext closes conn when ctx ends or release is called, whichever is first.
//
// Closing resets the connection. An orderly close would hold a port in TIME_WAIT for a
// minute, and a few rounds of thousands of streams would use up the ephemeral range.
func closeWithContext(ctx context.Context, conn net.Conn) (release func()) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if the connection is already gone
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	return func() {
		stop()
		_ = conn.Close()
	}
}
