package metrics

import (
	"bytes"
	"io"
	"sync"
	"time"
)

// maxBacklog holds some 50,000 lines.
const maxBacklog = 16 << 20

// LogWriter keeps a log from ever blocking its caller, so that a full disk or a pipe that nobody reads cannot
// stop serving. It writes from a goroutine of its own, and drops the lines that find the backlog full.
type LogWriter struct {
	dropped func(lines int)
	failed  func(error)

	mu      sync.Mutex
	backlog []byte
	spare   []byte
	out     io.WriteCloser
	retired []io.WriteCloser // earlier destinations that have yet to be closed
	idle    chan struct{}    // closed when the writing goroutine ends; nil while there is none
	failing bool             // only the writing goroutine uses it
}

// NewLogWriter returns a writer with no destination yet. Dropped is
// told how many lines were lost, and failed of the first of a run of errors.
func NewLogWriter(dropped func(lines int), failed func(error)) *LogWriter {
	return &LogWriter{dropped: dropped, failed: failed}
}

// Write takes whole lines, and never fails.
func (w *LogWriter) Write(lines []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.backlog) >= maxBacklog {
		w.dropped(countLines(lines))
		return len(lines), nil
	}
	w.backlog = append(w.backlog, lines...)
	w.wake()
	return len(lines), nil
}

// SwitchTo closes the present destination, and sends what has not been written yet to out.
// If out is nil, those lines still go to the present one.
func (w *LogWriter) SwitchTo(out io.WriteCloser) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.out != nil {
		w.retired = append(w.retired, w.out)
	}
	w.out = out
	w.wake()
}

// Flush waits until all that was taken has been written, but for no longer than limit.
func (w *LogWriter) Flush(limit time.Duration) {
	w.mu.Lock()
	idle := w.idle
	w.mu.Unlock()
	if idle == nil {
		return
	}
	select {
	case <-idle:
	case <-time.After(limit):
	}
}

// wake starts the writing goroutine, unless it is running. The caller holds w.mu.
func (w *LogWriter) wake() {
	if w.idle != nil {
		return
	}
	w.idle = make(chan struct{})
	go func() {
		for w.writeBacklog() {
		}
	}()
}

// writeBacklog reports false, and marks the writer idle, if it found nothing to do.
func (w *LogWriter) writeBacklog() (worked bool) {
	w.mu.Lock()
	lines, out, retired := w.backlog, w.out, w.retired
	if len(lines) == 0 && len(retired) == 0 {
		close(w.idle)
		w.idle = nil
		w.mu.Unlock()
		return false
	}
	w.backlog, w.spare = w.spare[:0], lines
	w.retired = nil
	w.mu.Unlock()

	if out == nil && len(retired) > 0 {
		out = retired[len(retired)-1]
	}
	if out != nil && len(lines) > 0 {
		n, err := out.Write(lines)
		w.dropped(countLines(lines[n:]))
		if err != nil && !w.failing {
			w.failed(err)
		}
		w.failing = err != nil
	}
	for _, old := range retired {
		_ = old.Close() // Its writes were checked one by one.
	}
	return true
}

func countLines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }
