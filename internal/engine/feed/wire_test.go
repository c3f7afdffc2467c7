package feed

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"go.uber.org/goleak"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// testTimeout only ends a test that would otherwise hang.
const testTimeout = 30 * time.Second

// followed is a running feed. Unless a test tunes them, none of its timers ever fires.
type followed struct {
	*Feed
	t      *testing.T
	mu     sync.Mutex
	resets []string
}

func follow(t *testing.T, cfg Config, tune ...func(*Feed)) *followed {
	f := &followed{t: t}
	for len(cfg.Indexes) < max(len(cfg.Sources), 1) {
		cfg.Indexes = append(cfg.Indexes, kvcache.NewIndex())
	}
	cfg.OnReset = func(_ int, reason string) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.resets = append(f.resets, reason)
	}
	f.Feed = New(cfg)
	f.dialer.Heartbeat, f.replayTimeout, f.settleDelay, f.pollTimeout, f.pollInterval = time.Hour, time.Hour, time.Hour, time.Hour, 0
	for _, change := range tune {
		change(f.Feed)
	}
	others := goleak.IgnoreCurrent()
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { f.Run(ctx) })
	t.Cleanup(func() {
		stop()
		running.Wait()
		goleak.VerifyNone(t, others)
	})
	return f
}

func (f *followed) await(what string, holds func(Status) bool) Status {
	f.t.Helper()
	giveUp := time.After(testTimeout)
	for poll := time.Tick(time.Millisecond); ; {
		status := f.Status()
		if holds(status) {
			return status
		}
		select {
		case <-poll:
		case <-giveUp:
			f.t.Fatalf("never %s: %+v", what, status)
		}
	}
}

func (f *followed) awaitBatches(n int64) {
	f.t.Helper()
	f.await("all batches", func(s Status) bool { return s.Batches == n && s.Connected })
}

func (f *followed) awaitProblem(text string) Status {
	f.t.Helper()
	return f.await(text, func(s Status) bool { return strings.Contains(s.Problem, text) })
}

// want checks the reasons given so far, and that the first index holds just these one-token prompts.
func (f *followed) want(history kvcache.History, resets string, tokens ...uint32) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	index := f.cfg.Indexes[0]
	missing := slices.ContainsFunc(tokens, func(token uint32) bool {
		return index.Match(kvcache.Keys(nil, kvcache.Root("", ""), []uint32{token}, 1)) == 0
	})
	if stats := index.Stats(); missing || stats.Blocks != len(tokens) || stats.History != history || strings.Join(f.resets, " ") != resets {
		f.t.Errorf("got %+v after %q; want %v, %s, after %q", stats, f.resets, tokens, history, resets)
	}
}

func (f *followed) wantGaps(gaps int64) {
	f.t.Helper()
	if got := f.await("a gap", func(s Status) bool { return s.Gaps >= gaps }); got.Gaps != gaps {
		f.t.Errorf("got %+v, want %d gaps", got, gaps)
	}
}

// port is an engine's PUB or ROUTER socket, played by the test step by step.
type port struct {
	*net.TCPListener
	t *testing.T
}

type peer struct{ net.Conn }

func listen(t *testing.T, address string) port {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return port{listener.(*net.TCPListener), t}
}

// followPorts follows a vLLM with a replay port, and takes its subscription.
func followPorts(t *testing.T, tune ...func(*Feed)) (f *followed, live peer, events, replay port) {
	events, replay = listen(t, "127.0.0.1:0"), listen(t, "127.0.0.1:0")
	f = follow(t, Config{Kind: inference.VLLM, Sources: engine.SourcesAt(events.Addr().String(), replay.Addr().String(), 1)}, tune...)
	return f, events.subscriber(), events, replay
}

// accept shakes hands, and returns the bytes that follow the client's READY.
func (p port) accept(socketType string, following int) (peer, []byte) {
	p.t.Helper()
	_ = p.SetDeadline(time.Now().Add(testTimeout))
	conn, err := p.Accept()
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { conn.Close() })
	ready := append([]byte("\x05READY\x0bSocket-Type\x00\x00\x00"), byte(len(socketType)))
	greeting := [64]byte{0: 0xff, 9: 0x7f, 3, 1, 'N', 'U', 'L', 'L'}
	_, _ = conn.Write(slices.Concat(greeting[:], []byte{4, byte(len(ready) + len(socketType))}, ready, []byte(socketType)))
	heard := make([]byte, len(greeting)+2+len(ready)+len(socketType)+following) // The two types' names are equally long.
	if _, err := io.ReadFull(conn, heard); err != nil {
		p.t.Fatal(err)
	}
	return peer{conn}, heard[len(heard)-following:]
}

func (p port) subscriber() peer {
	p.t.Helper()
	live, _ := p.accept("PUB", len("\x04\x0a\x09SUBSCRIBE\x04\x07\x04PING\x00\x00"))
	live.raw("\x04\x05\x04PONG")
	return live
}

// request waits to be asked for a replay from the given number.
func (p port) request(from uint64) peer {
	p.t.Helper()
	asker, request := p.accept("ROUTER", 12)
	if want := binary.BigEndian.AppendUint64([]byte{1, 0, 0, 8}, from); !slices.Equal(request, want) {
		p.t.Fatalf("asked %v, want %v", request, want)
	}
	return asker
}

func (p peer) raw(wire string) { _, _ = io.WriteString(p, wire) }

// send writes a batch behind one empty frame, which is a topic when live and a delimiter in an older engine's replay.
func (p peer) send(seq uint64, events ...any) peer {
	batch, _ := msgpack.Marshal([]any{1.5, events})
	wire := binary.BigEndian.AppendUint64([]byte{1, 0, 1, 8}, seq)
	_, _ = p.Write(append(append(wire, 0, byte(len(batch))), batch...))
	return p
}

func (p peer) end() { p.raw("\x01\x00\x01\x00\x01\x08\xff\xff\xff\xff\xff\xff\xff\xff\x00\x00") }

// storing and removing make the events of a one-token prompt.
func storing(token int) any  { return []any{"BlockStored", []int{token}, nil, []int{token}, 1} }
func removing(token int) any { return []any{"BlockRemoved", []int{token}} }
