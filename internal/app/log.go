package app

import (
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/warmgate/warmgate/metrics"
)

// flushWait bounds how long a stuck log delays the exit.
const flushWait = 5 * time.Second

// keepOpen is a log destination that is not the router's to close.
type keepOpen struct{ io.Writer }

func (keepOpen) Close() error { return nil }

// openAccessLog returns nil if there is to be no access log.
func openAccessLog(path string, stdout io.Writer) (io.WriteCloser, error) {
	switch path {
	case "":
		return nil, nil
	case "-":
		return keepOpen{stdout}, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// openLog sets up the router's own log. Much is logged under locks that requests need, so it never waits for its destination.
func (r *Router) openLog(format string) {
	r.logWriter = metrics.NewLogWriter(r.metrics.DroppedLogLines, func(error) {}) // There is nowhere to report its own errors.
	r.logWriter.SwitchTo(keepOpen{r.options.Log})
	options := &slog.HandlerOptions{Level: &r.logLevel}
	if format == "json" {
		r.log = slog.New(slog.NewJSONHandler(r.logWriter, options))
	} else {
		r.log = slog.New(slog.NewTextHandler(r.logWriter, options))
	}
}

// FlushLog waits a few seconds at most until the router's own log has been written.
func (r *Router) FlushLog() { r.logWriter.Flush(flushWait) }
