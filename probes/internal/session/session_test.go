package session

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/evidence"
	"github.com/warmgate/warmgate/probes/internal/launch"
)

func wantBadInput(t *testing.T, err error, want string) {
	t.Helper()
	if _, bad := errors.AsType[probes.InputError](err); !bad || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want bad input with %q", err, want)
	}
}

func TestJobsRunThatManyAtOnce(t *testing.T) {
	for jobs, want := range map[int]int{1: 1, 2: 2, 9: 3, 0: 3} { // Simulated cases all run at once by default.
		p := probeIn(t.TempDir())
		var mu sync.Mutex
		var running, most int
		full := make(chan struct{})
		fill := sync.OnceFunc(func() { close(full) })
		count := func(step int) {
			mu.Lock()
			defer mu.Unlock()
			running += step
			most = max(most, running)
			if running == want {
				fill()
			}
		}
		p.Jobs, p.during = jobs, func(context.Context, string) error {
			count(1)
			<-full
			count(-1)
			return nil
		}
		kit.Must(t, p.try(t.Context()))
		kit.Equal(t, "most at once", most, want)
		kit.Equal(t, "passes", strings.Count(p.record(), "pass"), 3)
	}
}

func TestTheProbesOwnFailureStopsEveryCaseAndCanBeResumed(t *testing.T) {
	p := probeIn(t.TempDir())
	p.Jobs, p.during = 2, func(ctx context.Context, id string) error {
		switch id {
		case "b":
			<-ctx.Done()
		case "c":
			return syscall.ENOSPC
		}
		return ctx.Err()
	}
	kit.Equal(t, "error", errors.Is(p.try(t.Context()), syscall.ENOSPC), true)
	p.Jobs = 1
	p.run(t, "bc", "a b-r2 c-r2")
}

func TestADryRunCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	var out strings.Builder
	p := probeIn(dir)
	p.DryRun = &out
	kit.Must(t, p.try(t.Context()))
	kit.Equal(t, "printed", out.String(), "a\n  about\\x1ba\nb\n  about\\x1bb\nc\n  about\\x1bc\n")
	left, err := os.ReadDir(dir)
	kit.Must(t, err)
	kit.Equal(t, "files, and cases begun", len(left)+len(p.log.String()), 0)
}

func TestFilesInTheWayAreRefusedAndLeftAlone(t *testing.T) {
	for want, path := range map[string]func(*probe) string{
		"--out":              func(p *probe) string { return p.Out },
		"ledger.db":          func(p *probe) string { return p.Ledger },
		"give another --out": func(p *probe) string { return filepath.Join(p.dir(), "index.json") },
	} {
		p := probeIn(t.TempDir())
		kit.Must(t, os.MkdirAll(filepath.Dir(path(p)), 0o700))
		kit.Must(t, os.WriteFile(path(p), []byte("my notes"), 0o600))
		wantBadInput(t, p.try(t.Context()), want)
		content, err := os.ReadFile(path(p))
		kit.Must(t, err)
		kit.Equal(t, "its content, and cases begun", string(content)+p.log.String(), "my notes")
	}
}

func TestTheEnginesKeysStayOutOfTheEvidence(t *testing.T) {
	p := probeIn(t.TempDir())
	p.Config.BackendKey, p.Config.HandoffKey = "backend-key", "handoff-key"
	s, err := New("test", p.Setup)
	kit.Must(t, err)
	defer s.Close()
	kit.Must(t, s.Run(t.Context(), []Case{{ID: "a", Run: func(_ context.Context, w *evidence.Writer) error {
		w.Append("backend-key handoff-key")
		return nil
	}}}, p))
	records, err := evidence.Load[string](p.dir(), p.index.Cases[0])
	kit.Must(t, err)
	kit.Equal(t, "record", records[0], "[hidden] [hidden]")
}

func TestAdvice(t *testing.T) {
	a := Advise(&launch.Failure{Cause: launch.ContextTooLong, Worker: "w", Detail: "no room", SuggestedLength: 4096})
	kit.Equal(t, "advice", a, Advice{
		"BLOCKED_CONTEXT_TOO_LONG", "the context is too long: w: no room", "lower the profile's context-length (the engine suggests 4096)",
	})
	kit.Equal(t, "for no known cause", Advise(&launch.Failure{Cause: launch.Crashed}).Status, "FAIL_OR_BLOCKED_LAUNCH")
}
