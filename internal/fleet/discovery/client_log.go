package discovery

import (
	"context"
	"log/slog"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

// clientLog puts client-go's messages in the router's log, all at debug level. client-go logs every failed
// attempt, while a look-up logs only each change of state.
type clientLog struct{ slog.Handler }

// Enabled leaves out what is below debug, which is whole requests and replies.
func (h clientLog) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelDebug && h.Handler.Enabled(ctx, slog.LevelDebug)
}

func (h clientLog) Handle(ctx context.Context, record slog.Record) error {
	if !h.Enabled(ctx, record.Level) { // logr does not ask before it logs an error.
		return nil
	}
	record.Level = slog.LevelDebug
	return h.Handler.Handle(ctx, record)
}

func (h clientLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return clientLog{h.Handler.WithAttrs(attrs)}
}

func (h clientLog) WithGroup(name string) slog.Handler { return clientLog{h.Handler.WithGroup(name)} }

func withClientLog(ctx context.Context, log *slog.Logger) context.Context {
	return klog.NewContext(ctx, logr.FromSlogHandler(clientLog{log.Handler()}))
}

var globalClientLog sync.Once

// routeGlobalClientLog sets the logger for the parts of client-go that take no context. klog's logger cannot be
// changed while it is in use, so the first router in a process gets all of those messages.
func routeGlobalClientLog(log *slog.Logger) {
	globalClientLog.Do(func() { klog.SetSlogLogger(slog.New(clientLog{log.Handler()})) })
}
