package metrics

import (
	"bytes"
	"io"
	"sync/atomic"
	"testing"
	"time"
)

func TestLogWriterDropsAndCountsWhatExceedsItsBacklog(t *testing.T) {
	var dropped atomic.Int64
	w := NewLogWriter(func(lines int) { dropped.Add(int64(lines)) }, func(err error) { t.Error(err) })
	reader, pipe := io.Pipe()
	w.SwitchTo(pipe)
	const lines = 3 * maxBacklog >> 20
	line := append(bytes.Repeat([]byte{'x'}, 1<<20-1), '\n')
	for range lines {
		_, _ = w.Write(line) // It never fails.
	}
	w.SwitchTo(nil)
	written, err := io.ReadAll(reader)
	w.Flush(time.Minute)
	if kept := countLines(written); err != nil || kept < maxBacklog>>20 || dropped.Load() == 0 || kept+int(dropped.Load()) != lines {
		t.Errorf("%d lines were written and %d dropped, of %d; error %v", kept, dropped.Load(), lines, err)
	}
}
