package upstream

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/warmgate/warmgate/proxy/http1"
	"github.com/warmgate/warmgate/proxy/socket"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = 30 * time.Second
	okLine   = "HTTP/1.1 200 OK\r\n"
	sized    = okLine + "Content-Length: 2\r\n\r\n"
	chunked  = okLine + "Transfer-Encoding: chunked\r\n\r\n"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// dial returns a connection, and the engine's end of it, which has already written reply.
func dial(t *testing.T, reply string) (*Conn, *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer listener.Close()
	watcher := socket.NewWatcher()
	t.Cleanup(watcher.Close)
	c, err := NewPool(listener.Addr().String(), watcher).Dial(t.Context(), nil)
	check(t, err)
	engine, err := listener.AcceptTCP()
	check(t, err)
	t.Cleanup(func() { c.pool.Close(); c.close(); _ = engine.Close() })
	check(t, engine.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(engine, reply)
	check(t, err)
	return c, engine
}

type collector struct{ strings.Builder }

func (c *collector) Receive(p []byte, _ time.Time) error { _, err := c.Write(p); return err }

func send(c *Conn, timeout time.Duration) error {
	return c.Send([][]byte{[]byte("request")}, time.Now(), timeout)
}

func TestOnlyAWholeReplyLeavesAConnectionToReuse(t *testing.T) {
	for name, c := range map[string]struct {
		reply, payload    string
		closes, reusable  bool
		sendErr, relayErr error
	}{
		"sized":          {reply: sized + "ab", payload: "ab", reusable: true},
		"chunked":        {reply: chunked + "1\r\na\r\n0\r\n\r\n", payload: "a", reusable: true},
		"interim":        {reply: "HTTP/1.1 100 Continue\r\n\r\n" + sized + "ab", payload: "ab", reusable: true},
		"no content":     {reply: "HTTP/1.1 204 No Content\r\n\r\n", reusable: true},
		"stray bytes":    {reply: sized + "abc", payload: "ab"},
		"asks to close":  {reply: okLine + "Connection: close\r\nContent-Length: 0\r\n\r\n"},
		"until close":    {reply: okLine + "\r\nab", payload: "ab", closes: true},
		"empty, to end":  {reply: okLine + "\r\n", closes: true},
		"silent":         {closes: true, sendErr: ErrSilent},
		"cut in head":    {reply: okLine, closes: true, sendErr: io.ErrUnexpectedEOF},
		"cut after head": {reply: chunked, closes: true, sendErr: io.ErrUnexpectedEOF},
		"cut sized":      {reply: sized + "a", payload: "a", closes: true, relayErr: io.ErrUnexpectedEOF},
		"cut chunked":    {reply: chunked + "1\r\na\r\n", payload: "a", closes: true, relayErr: io.ErrUnexpectedEOF},
		"bad chunk":      {reply: chunked + "1\r\na\r\nx", payload: "a", relayErr: http1.ErrBadChunk},
	} {
		t.Run(name, func(t *testing.T) {
			conn, engine := dial(t, c.reply)
			if c.closes {
				check(t, engine.CloseWrite())
			}
			var got collector
			var relayErr error
			sendErr := send(conn, patience)
			if sendErr == nil {
				relayErr = conn.Relay(&got, patience)
			}
			if !errors.Is(sendErr, c.sendErr) || !errors.Is(relayErr, c.relayErr) || got.String() != c.payload {
				t.Fatalf("got %q, %v, %v", got.String(), sendErr, relayErr)
			}
			conn.Release(time.Now().Add(time.Hour)) // Never due for reaping.
			if reused := conn.pool.Idle() == conn && conn.Reused(); reused != c.reusable {
				t.Fatalf("reused is %v", reused)
			}
		})
	}
}

func TestEndlessInterimRepliesAreRefused(t *testing.T) {
	conn, engine := dial(t, "")
	go func() {
		_, _ = io.WriteString(engine, strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 3000)+sized+"ab")
	}()
	if err := send(conn, patience); err == nil || IsTimeout(err) {
		t.Fatalf("got %v", err)
	}
}

func TestWaitsEndWithTheirOwnCause(t *testing.T) {
	conn, _ := dial(t, "")
	if err := send(conn, time.Millisecond); !IsTimeout(err) || errors.Is(err, ErrSilent) {
		t.Errorf("no head: %v", err)
	}
	conn, _ = dial(t, "")
	go conn.Abort()
	if err := send(conn, patience); !errors.Is(err, socket.ErrInterrupted) || errors.Is(err, ErrSilent) {
		t.Errorf("aborted: %v", err)
	}
	conn, _ = dial(t, sized+"a")
	check(t, send(conn, time.Hour))
	if err := conn.Relay(new(collector), time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("idle body: %v", err)
	}
}

func TestRelayingDoesNotAllocate(t *testing.T) {
	conn, engine := dial(t, "")
	request, parts, reply := []byte("request"), make([][]byte, 1), []byte(chunked+"1\r\na\r\n0\r\n\r\n")
	var got collector
	got.Grow(1000)
	// The average is rounded down, which forgives the buffers that sync.Pool drops under the race detector.
	if n := testing.AllocsPerRun(500, func() {
		parts[0] = request
		_, err := engine.Write(reply)
		check(t, errors.Join(err, conn.Send(parts, time.Now(), patience), conn.Relay(&got, patience)))
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
