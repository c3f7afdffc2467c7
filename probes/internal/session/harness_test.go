package session

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/config"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/evidence"
	"github.com/warmgate/warmgate/probes/result"
)

// With this variable naming a folder, the test binary is a probe that hangs in its case b.
const childVariable = "SESSION_TEST_FOLDER"

func TestMain(m *testing.M) {
	if dir := os.Getenv(childVariable); dir != "" {
		p := probeIn(dir)
		p.during = func(_ context.Context, id string) error {
			if id == "b" {
				_, _ = io.WriteString(os.Stdout, "hanging")
				_, _ = io.Copy(io.Discard, os.Stdin) // It ends with the parent.
				os.Exit(1)
			}
			return nil
		}
		panic(p.try(context.Background()))
	}
	kit.Main(m)
}

// probe has the cases a, b and c, and is its own judge.
type probe struct {
	probes.Setup
	failing, changed string // names of cases
	during           func(ctx context.Context, id string) error
	log              kit.Buffer // a line for each case that began
	index            evidence.Index
}

func probeIn(dir string) *probe {
	return &probe{
		Sim: true, Jobs: 1, Out: filepath.Join(dir, "out"), Ledger: filepath.Join(dir, "ledger.db"), Progress: io.Discard, Config: config.Default(),
	}
}

func (p *probe) dir() string { return evidence.Dir(p.Out, "test") }

func (p *probe) Grade(e evidence.Entry) result.Outcome {
	if records, err := evidence.Load[bool](p.dir(), e); err != nil || !slices.Equal(records, []bool{true}) {
		return result.Fail
	}
	return result.Pass
}

func (p *probe) Publish(x evidence.Index) error {
	p.index = x
	return nil
}

func (p *probe) try(ctx context.Context) error {
	s, err := New("test", p.Setup)
	if err != nil {
		return err
	}
	defer s.Close()
	var cases []Case
	for _, id := range []string{"a", "b", "c"} {
		c := Case{ID: id, Digest: "same", Preview: []string{"about\x1b" + id}, Run: func(ctx context.Context, w *evidence.Writer) error {
			_, _ = io.WriteString(&p.log, id)
			w.Append(!strings.Contains(p.failing, id))
			if p.during != nil {
				return p.during(ctx, id)
			}
			return nil
		}}
		if strings.Contains(p.changed, id) {
			c.Digest = "changed"
		}
		cases = append(cases, c)
	}
	return s.Run(ctx, cases, p)
}

// run checks which cases begin, and which attempts the result then rests on.
func (p *probe) run(t *testing.T, began, rests string) {
	t.Helper()
	p.runUntil(t, "", began, rests)
}

// runUntil is run with Ctrl-C during one case.
func (p *probe) runUntil(t *testing.T, interrupted, began, rests string) {
	t.Helper()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	p.during = func(ctx context.Context, id string) error {
		if id == interrupted {
			interrupt()
		}
		return ctx.Err()
	}
	earlier := p.log.String()
	kit.Must(t, p.try(ctx))
	kit.Equal(t, "began", strings.TrimPrefix(p.log.String(), earlier), began)
	saved, err := evidence.ReadIndex(p.dir())
	kit.Must(t, err)
	for _, index := range []evidence.Index{p.index, saved} {
		var attempts []string
		for _, e := range index.Cases {
			attempts = append(attempts, e.Attempt)
		}
		kit.Equal(t, "rests on", strings.TrimSpace(strings.Join(attempts, " ")), rests)
	}
}

func (p *probe) record() string {
	var all []string
	for _, a := range p.index.Attempts {
		all = append(all, a.Case+":"+string(a.Outcome))
	}
	return strings.Join(all, " ")
}
