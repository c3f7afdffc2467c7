package discovery

import (
	"io"
	"log/slog"
	"strings"
	"testing"

	"k8s.io/klog/v2"
)

func TestClientGoLogsOnlyAtDebugLevel(t *testing.T) {
	for level, want := range map[slog.Level]int{slog.LevelInfo: 0, slog.LevelDebug: 3} {
		var out strings.Builder
		log := klog.FromContext(withClientLog(t.Context(), slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: level})))).WithValues("a", 1)
		log.Error(io.EOF, "failed")
		log.Info("noted")
		log.V(4).Info("closed")
		log.V(8).Info("a whole request")
		equal(t, "lines", strings.Count(out.String(), "\n"), want)
		equal(t, "debug lines", strings.Count(out.String(), "level=DEBUG "), want)
	}
}
