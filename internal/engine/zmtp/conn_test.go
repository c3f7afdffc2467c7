package zmtp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Bytes as the RFC spells them, so that the tests do not rest on the encoder.
const (
	readyPUB    = "\x04\x19\x05READY\x0bSocket-Type\x00\x00\x00\x03PUB"
	readySUB    = "\x04\x19\x05READY\x0bSocket-Type\x00\x00\x00\x03SUB"
	readyROUTER = "\x04\x29\x05READY\x08Identity\x00\x00\x00\x00\x0bsocket-type\x00\x00\x00\x06ROUTER"
	readyDEALER = "\x04\x1c\x05READY\x0bSocket-Type\x00\x00\x00\x06DEALER"
	ping        = "\x04\x07\x04PING\x00\x00"
	pong        = "\x04\x05\x04PONG"
)

func greetingOf(version, mechanism string) string {
	return "\xff\x00\x00\x00\x00\x00\x00\x00\x00\x7f" + version + mechanism + strings.Repeat("\x00", 52-len(mechanism))
}

var (
	hello31   = greetingOf("\x03\x01", "NULL")
	publisher = hello31 + readyPUB + pong
	patient   = Dialer{Heartbeat: time.Hour}
)

// serve gives one connection to a peer, and returns its address.
func serve(t *testing.T, peer func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var server sync.WaitGroup
	server.Go(func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			peer(conn)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		server.Wait()
	})
	return listener.Addr().String()
}

// scriptedPeer is a peer that writes its part at once, and then only listens.
func scriptedPeer(t *testing.T, wire string) (address string, heard <-chan string) {
	all := make(chan string, 1)
	return serve(t, func(conn net.Conn) {
		_, _ = io.WriteString(conn, wire)
		got, _ := io.ReadAll(conn)
		all <- string(got)
	}), all
}

func firstMessage(ctx context.Context, d Dialer, address string) (string, error) {
	conn, err := d.Subscribe(ctx, address, "kv")
	if err != nil {
		return "", err
	}
	defer conn.Close()
	frames, err := conn.Receive()
	return string(bytes.Join(frames, []byte("|"))), err
}

func longHead(flags byte, size uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte{flags}, size))
}

func TestSubscriberSpeaksEachVersion(t *testing.T) {
	large := strings.Repeat("x", 192<<10+1)
	message := "\x01\x02kv\x01\x00" + longHead(2, uint64(len(large))) + large
	for name, c := range map[string]struct{ peer, want string }{
		"3.0": {greetingOf("\x03\x00", "NULL") + readyPUB, "\x00\x03\x01kv"},
		"3.1": {publisher + "\x04\x09\x04PING\x00\x09id", "\x04\x0c\x09SUBSCRIBEkv" + ping + "\x04\x07\x04PONGid"},
	} {
		address, heard := scriptedPeer(t, c.peer+message)
		if got, err := firstMessage(t.Context(), patient, address); err != nil || got != "kv||"+large {
			t.Errorf("%s: got %.20q, %v", name, got, err)
		}
		if got := <-heard; got != hello31+readySUB+c.want {
			t.Errorf("%s: sent %q", name, got)
		}
	}
}

func TestDealerSends(t *testing.T) {
	address, heard := scriptedPeer(t, hello31+readyROUTER)
	conn, err := patient.Dealer(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	long := strings.Repeat("x", 256)
	if err := errors.Join(conn.Send(nil, []byte(long)), conn.Close()); err != nil {
		t.Fatal(err)
	}
	if got := <-heard; got != hello31+readyDEALER+"\x01\x00"+longHead(2, 256)+long {
		t.Errorf("sent %q", got)
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for name, c := range map[string]struct {
		wire string
		want error
	}{
		"a web server":      {"HTTP/1.1 400 Bad Request\r\n\r\n", ErrProtocol},
		"version 2":         {greetingOf("\x01\x01", ""), ErrProtocol},
		"encryption":        {greetingOf("\x03\x01", "CURVE"), ErrProtocol},
		"the replay port":   {hello31 + readyROUTER, ErrProtocol},
		"reserved flags":    {publisher + "\x80\x00", ErrProtocol},
		"a nameless order":  {publisher + "\x04\x01\x09", ErrProtocol},
		"an error":          {publisher + "\x04\x07\x05ERROR\x00", ErrProtocol},
		"a huge frame":      {publisher + longHead(2, 1<<63), ErrTooLarge},
		"a huge command":    {publisher + longHead(6, maxCommand+1), ErrTooLarge},
		"a huge sum":        {publisher + "\x01\x01x" + longHead(2, maxMessage), ErrTooLarge},
		"an endless series": {publisher + strings.Repeat("\x01\x00", maxFrames), ErrTooLarge},
	} {
		address, _ := scriptedPeer(t, c.wire)
		if _, err := firstMessage(t.Context(), patient, address); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

var stalls = map[string]string{
	"at once": "", "in the handshake": hello31, "before the pong": hello31 + readyPUB,
	"when idle": publisher, "in a frame": publisher + "\x00\x09half",
}

func TestFrozenPeerIsNoticed(t *testing.T) {
	for name, wire := range stalls {
		address, _ := scriptedPeer(t, wire)
		if _, err := firstMessage(t.Context(), Dialer{Heartbeat: 50 * time.Millisecond}, address); !errors.Is(err, ErrSilent) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestContextEndsEveryWait(t *testing.T) {
	reason := errors.New("enough")
	for name, wire := range stalls {
		ctx, end := context.WithCancelCause(t.Context())
		address := serve(t, func(conn net.Conn) {
			_, _ = io.WriteString(conn, wire)
			_, _ = conn.Read(make([]byte, 1))
			end(reason)
			_, _ = io.Copy(io.Discard, conn)
		})
		if _, err := firstMessage(ctx, patient, address); !errors.Is(err, reason) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestQuietPeerThatAnswersPingsIsKept(t *testing.T) {
	address := serve(t, func(conn net.Conn) {
		_, _ = io.WriteString(conn, hello31+readyPUB)
		in := bufio.NewReader(conn)
		for range silentHeartbeats + 2 {
			_, _ = in.ReadString('G') // Of all that a subscriber sends, only a PING has one.
			_, _ = io.WriteString(conn, pong)
		}
		_, _ = io.WriteString(conn, "\x00\x04late")
		_, _ = io.Copy(io.Discard, in)
	})
	if got, err := firstMessage(t.Context(), Dialer{Heartbeat: 200 * time.Millisecond}, address); got != "late" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestPeerThatStallsIsKept(t *testing.T) {
	const missedPings = 7 // 14 s at the usual heartbeat
	address := serve(t, func(conn net.Conn) {
		_, _ = io.WriteString(conn, publisher)
		in := bufio.NewReader(conn)
		for range 1 + missedPings { // The first follows the subscription.
			_, _ = in.ReadString('G')
		}
		_, _ = io.WriteString(conn, "\x00\x04late")
		_, _ = io.Copy(io.Discard, in)
	})
	if got, err := firstMessage(t.Context(), Dialer{Heartbeat: 200 * time.Millisecond}, address); got != "late" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestMemoryFollowsTheBytesReceived(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, _, err := readFrame(bufio.NewReader(strings.NewReader(longHead(2, maxMessage)+"little")), maxMessage)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, io.ErrUnexpectedEOF) || used > 1<<20 {
		t.Errorf("took %d bytes, and ended with %v", used, err)
	}
}

// recording is a connection that plays back bytes.
type recording struct {
	net.Conn
	in io.Reader
}

func (r recording) Read(p []byte) (int, error)     { return r.in.Read(p) }
func (recording) Write(p []byte) (int, error)      { return len(p), nil }
func (recording) SetReadDeadline(time.Time) error  { return nil }
func (recording) SetWriteDeadline(time.Time) error { return nil }
func (recording) Close() error                     { return nil }

func FuzzSubscriber(f *testing.F) {
	f.Add([]byte(publisher + ping + "\x01\x02kv\x00\x01x"))
	f.Add([]byte(publisher + longHead(2, 3) + "abc" + longHead(3, 1<<20)))
	f.Add([]byte(hello31 + readyROUTER))
	f.Fuzz(func(t *testing.T, wire []byte) {
		play := func(wire []byte) *Conn { return newConn(t.Context(), recording{in: bytes.NewReader(wire)}, time.Hour) }
		conn := play(wire)
		for err := conn.subscribe(""); err == nil; {
			var message [][]byte
			if message, err = conn.Receive(); err == nil {
				again, err := play(appendMessage(nil, message)).Receive()
				if err != nil || !slices.EqualFunc(message, again, bytes.Equal) {
					t.Fatalf("%q came back as %q, %v", message, again, err)
				}
			}
		}
	})
}
