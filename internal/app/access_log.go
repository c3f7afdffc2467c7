package app

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warmgate/warmgate/internal/dispatch"
	"github.com/warmgate/warmgate/metrics"
)

const (
	// maxBacklog holds some 50,000 lines. Past it they are counted and dropped: a full disk must not stop serving.
	maxBacklog = 16 << 20
	// closeWait bounds how long a stuck destination delays the exit.
	closeWait = 5 * time.Second
)

// logDestination has a nil Writer when there is no access log.
type logDestination struct {
	io.Writer
	file *os.File
}

func openLogDestination(path string, stdout io.Writer) (logDestination, error) {
	switch path {
	case "":
		return logDestination{}, nil
	case "-":
		return logDestination{Writer: stdout}, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	return logDestination{file, file}, err
}

func (d logDestination) Close() error {
	if d.file == nil {
		return nil
	}
	return d.file.Close()
}

// accessLog writes a JSON line for each request, from a goroutine of its own.
type accessLog struct {
	log     *slog.Logger
	metrics *metrics.Metrics
	encoder slog.Handler
	enabled atomic.Bool
	wake    chan struct{}
	done    chan struct{}

	mu      sync.Mutex
	backlog []byte
	next    *logDestination // waiting to replace the current one
}

func newAccessLog(log *slog.Logger, m *metrics.Metrics) *accessLog {
	a := &accessLog{log: log, metrics: m, wake: make(chan struct{}, 1), done: make(chan struct{})}
	a.encoder = slog.NewJSONHandler(a, nil)
	go a.run()
	return a
}

func (a *accessLog) record(x *dispatch.Exchange, client net.Addr) {
	if !a.enabled.Load() {
		return
	}
	line := slog.NewRecord(x.Arrived.UTC(), slog.LevelInfo, "request", 0)
	line.AddAttrs(
		slog.String("id", string(x.ID[:])), slog.String("client_id", string(x.ClientID)),
		slog.String("client", client.String()), slog.String("key", x.Key),
		slog.String("route", x.RouteName()), slog.String("model", x.Model), slog.String("replica", x.Replica),
		slog.Int("status", x.Status), slog.String("cause", x.Cause), slog.Int("attempts", x.Attempts), slog.String("policy", x.Policy),
		milliseconds("queue_ms", x.QueueWait), milliseconds("duration_ms", x.Duration),
	)
	// What is unknown is left out, not given as zero.
	if x.TTFT > 0 {
		line.AddAttrs(milliseconds("ttft_ms", x.TTFT))
	}
	if x.Prefill != "" {
		line.AddAttrs(slog.String("prefill", x.Prefill), milliseconds("prefill_ms", x.PrefillTime))
	}
	if x.Local != "" {
		line.AddAttrs(slog.String("local_prefill", x.Local))
	}
	if x.Predicted >= 0 {
		line.AddAttrs(slog.Int("predicted_cached_tokens", x.Predicted))
	}
	if x.Usage.Reported {
		line.AddAttrs(slog.Int("prompt_tokens", x.Usage.Prompt), slog.Int("completion_tokens", x.Usage.Completion))
	}
	if x.Usage.HasCached {
		line.AddAttrs(slog.Int("cached_tokens", x.Usage.Cached))
	}
	_ = a.encoder.Handle(context.Background(), line) // Write never fails.
}

func milliseconds(key string, d time.Duration) slog.Attr {
	return slog.Float64(key, dispatch.Milliseconds(d))
}

// Write takes one line from the encoder.
func (a *accessLog) Write(line []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.backlog) < maxBacklog {
		a.backlog = append(a.backlog, line...)
		a.signal()
	} else {
		a.metrics.DroppedLogLines(1)
	}
	return len(line), nil
}

func (a *accessLog) switchTo(destination logDestination) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.next != nil {
		_ = a.next.Close() // Nothing was written to it.
	}
	a.next = &destination
	a.enabled.Store(destination.Writer != nil)
	a.signal()
}

func (a *accessLog) signal() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

func (a *accessLog) run() {
	defer close(a.done)
	var current logDestination
	var lines []byte
	failing := false
	for open := true; open; {
		_, open = <-a.wake
		a.mu.Lock()
		lines, a.backlog = a.backlog, lines[:0]
		next := a.next
		a.next = nil
		a.mu.Unlock()
		if next != nil && next.Writer != nil {
			_ = current.Close() // Its writes were checked one by one.
			current, next = *next, nil
		}
		if len(lines) > 0 && current.Writer != nil {
			n, err := current.Write(lines)
			a.metrics.DroppedLogLines(bytes.Count(lines[n:], []byte{'\n'}))
			if err != nil && !failing {
				a.log.Error("cannot write the access log", "error", err)
			}
			failing = err != nil
		}
		if next != nil || !open {
			_ = current.Close()
			current = logDestination{}
		}
	}
}

// close writes what is left. Nothing may be recorded after it.
func (a *accessLog) close() {
	close(a.wake)
	select {
	case <-a.done:
	case <-time.After(closeWait):
	}
}
