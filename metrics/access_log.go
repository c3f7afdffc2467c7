package metrics

import (
	"context"
	"io"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/warmgate/warmgate/routing"
)

// AccessLog writes a line of JSON for each request. It is off until it has a destination.
type AccessLog struct {
	writer  *LogWriter
	encoder slog.Handler
	enabled atomic.Bool
}

// NewAccessLog returns an access log whose lost lines m counts, and whose errors go to log.
func NewAccessLog(m *Metrics, log *slog.Logger) *AccessLog {
	writer := NewLogWriter(
		func(lines int) { m.droppedAccessLines.Add(float64(lines)) },
		func(err error) { log.Error("cannot write the access log", "error", err) })
	return &AccessLog{writer: writer, encoder: slog.NewJSONHandler(writer, nil)}
}

// SwitchTo closes the log's destination and goes on with out, or turns the log off if that is nil.
func (a *AccessLog) SwitchTo(out io.WriteCloser) {
	a.enabled.Store(out != nil)
	a.writer.SwitchTo(out)
}

// Close writes what is left and closes the destination, but waits for no longer than limit.
func (a *AccessLog) Close(limit time.Duration) {
	a.SwitchTo(nil)
	a.writer.Flush(limit)
}

func (a *AccessLog) write(request *routing.Request, client net.Addr, byTenant bool) {
	if !a.enabled.Load() {
		return
	}
	r := &request.Record
	line := slog.NewRecord(request.Arrived.UTC(), slog.LevelInfo, "request", 0)
	line.AddAttrs(
		slog.String("id", request.ID), slog.String("client_id", request.ClientID),
		slog.String("client", client.String()), slog.String("key", request.Key),
		slog.String("route", request.Route), slog.String("model", r.Model), slog.String("replica", r.Replica),
		slog.Int("status", r.Status), slog.String("cause", r.Cause), slog.Int("attempts", r.Attempts), slog.String("policy", r.Policy),
		milliseconds("queue_ms", r.QueueWait), milliseconds("duration_ms", r.Duration),
	)
	// What is unknown is left out, not given as zero.
	if r.TTFT > 0 {
		line.AddAttrs(milliseconds("ttft_ms", r.TTFT))
	}
	if r.Hold > 0 {
		line.AddAttrs(milliseconds("hold_ms", r.Hold))
	}
	if r.Prefill != "" {
		line.AddAttrs(slog.String("prefill", r.Prefill), milliseconds("prefill_ms", r.PrefillTime))
	}
	if r.LocalPrefill != "" {
		line.AddAttrs(slog.String("local_prefill", r.LocalPrefill))
	}
	if len(r.Moves) > 0 {
		line.AddAttrs(slog.Any("moves", routing.ExplainMoves(r.Moves)))
	}
	if r.NotResumed != "" {
		line.AddAttrs(slog.String("not_resumed", r.NotResumed))
	}
	if r.Unprotected {
		line.AddAttrs(slog.Bool("unprotected", true))
	}
	if r.Prediction.Match != "" {
		line.AddAttrs(slog.Int("predicted_cached_tokens", r.Prediction.Cached), slog.String("prediction", r.Prediction.Accuracy()))
	}
	if r.Usage.Reported {
		line.AddAttrs(slog.Int("prompt_tokens", r.Usage.Prompt), slog.Int("completion_tokens", r.Usage.Completion))
	}
	if r.Usage.HasCached {
		line.AddAttrs(slog.Int("cached_tokens", r.Usage.Cached))
	}
	if byTenant {
		line.AddAttrs(slog.String("tenant", request.Tenant))
	}
	if used := r.Tokens; byTenant && used.Prompt+used.Completion > 0 {
		line.AddAttrs(slog.GroupAttrs("usage",
			slog.Int("prompt", used.Prompt), slog.Int("cached", used.Cached), slog.Int("completion", used.Completion),
			slog.String("estimated", routing.Estimated(used))))
	}
	_ = a.encoder.Handle(context.Background(), line) // Its writer never fails.
}

func milliseconds(key string, d time.Duration) slog.Attr {
	return slog.Float64(key, routing.Milliseconds(d))
}
