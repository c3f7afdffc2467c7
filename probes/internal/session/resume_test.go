package session

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/warmgate/warmgate/internal/config"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/internal/evidence"
)

func TestAnInterruptedRunResumesAndAFinishedOneStartsOver(t *testing.T) {
	p := probeIn(t.TempDir())
	p.failing = "a"
	p.runUntil(t, "b", "ab", "a")
	p.runUntil(t, "c", "bc", "a b-r2")
	p.run(t, "c", "a b-r2 c-r2")
	p.failing = ""
	p.runUntil(t, "b", "ab", "a-r2")
	p.run(t, "bc", "a-r2 b-r4 c-r3")
	kit.Equal(t, "on record", p.record(), "a:fail b: b-r2:pass c: c-r2:pass a-r2:pass b-r3: b-r4:pass c-r3:pass")
}

func TestAKeptAttemptReadsTheSameAfterAResume(t *testing.T) {
	p := probeIn(t.TempDir())
	p.runUntil(t, "b", "ab", "a")
	before, err := evidence.ReadIndex(p.dir())
	kit.Must(t, err)
	p.run(t, "bc", "a b-r2 c")
	after, err := evidence.ReadIndex(p.dir())
	kit.Must(t, err)
	kit.Equal(t, "the attempt", after.Attempts[0], before.Attempts[0])
}

func TestAKilledRunHoldsItsFolderUntilThenAndResumes(t *testing.T) {
	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env, child.Stderr = append(os.Environ(), childVariable+"="+dir), os.Stderr
	stdin, err := child.StdinPipe()
	kit.Must(t, err)
	defer stdin.Close()
	stdout, err := child.StdoutPipe()
	kit.Must(t, err)
	kit.Must(t, child.Start())
	_, err = io.ReadFull(stdout, make([]byte, len("hanging")))
	kit.Must(t, err)

	p := probeIn(dir)
	wantBadInput(t, p.try(t.Context()), "another probe is writing to")
	kit.Must(t, child.Process.Kill())
	kit.Equal(t, "its end", child.Wait().Error(), "signal: killed")
	p.run(t, "bc", "a b-r2 c")
	kit.Equal(t, "on record", p.record(), "a:pass b: b-r2:pass c:pass")
	cut, err := evidence.Read[bool](filepath.Join(p.dir(), "b"))
	kit.Must(t, err)
	kit.Equal(t, "records of the killed attempt", len(cut), 1)
}

func TestACaseOnTheLedgerIsKeptThoughTheIndexMissedIt(t *testing.T) {
	p := probeIn(t.TempDir())
	p.runUntil(t, "c", "abc", "a b")
	p.index.Cases[1] = evidence.Entry{Case: "b"}
	kit.Must(t, p.index.Save(p.dir()))
	p.run(t, "c", "a b c-r2")
}

func TestFreshStartsOverAndCanItselfBeResumed(t *testing.T) {
	p := probeIn(t.TempDir())
	p.runUntil(t, "c", "abc", "a b")
	p.Fresh = true
	p.runUntil(t, "b", "ab", "a-r2")
	p.Fresh = false
	p.run(t, "bc", "a-r2 b-r3 c-r2")
}

func TestRetryFailedKeepsPassesAcrossItsOwnInterruption(t *testing.T) {
	for again, c := range map[bool]struct{ began, rests string }{false: {"c", "a b-r2 c-r3"}, true: {"bc", "a b-r3 c-r3"}} {
		p := probeIn(t.TempDir())
		p.failing = "bc"
		p.run(t, "abc", "a b c")
		p.RetryFailed = true
		p.runUntil(t, "c", "bc", "a b-r2")
		p.RetryFailed = again
		p.run(t, c.began, c.rests)
	}
}

// The engine may have been upgraded between the first two runs.
func TestRetryFailedRevivesNoPassThatALaterRunDropped(t *testing.T) {
	p := probeIn(t.TempDir())
	p.run(t, "abc", "a b c")
	p.runUntil(t, "b", "ab", "a-r2")
	p.RetryFailed = true
	p.run(t, "bc", "a-r2 b-r3 c-r2")
}

func TestNothingOfAttachedEnginesIsKept(t *testing.T) {
	p := probeIn(t.TempDir())
	p.Sim, p.Config.Backends = false, []config.Backend{{Name: "never asked"}}
	p.runUntil(t, "b", "ab", "a")
	p.run(t, "abc", "a-r2 b-r2 c")
	p.RetryFailed = true
	wantBadInput(t, p.try(t.Context()), "--retry-failed")
}

func TestWhatChangedOrLostItsEvidenceRunsAgain(t *testing.T) {
	for name, spoil := range map[string]func(*probe) error{
		"changed": func(p *probe) error { p.changed = "a"; return nil },
		"deleted": func(p *probe) error { return os.RemoveAll(filepath.Join(p.dir(), "a")) },
		"emptied": func(p *probe) error { return os.Truncate(filepath.Join(p.dir(), "a", "records.jsonl"), 0) },
	} {
		t.Run(name, func(t *testing.T) {
			p := probeIn(t.TempDir())
			p.runUntil(t, "c", "abc", "a b")
			kit.Must(t, spoil(p))
			p.run(t, "ac", "a-r2 b c-r2")
		})
	}
}

func TestALostLedgerLosesNoAttemptFromTheRecord(t *testing.T) {
	p := probeIn(t.TempDir())
	p.failing = "ab"
	p.runUntil(t, "c", "abc", "a b")
	kit.Must(t, os.Remove(p.Ledger))
	kit.Must(t, os.RemoveAll(filepath.Join(p.dir(), "b")))
	p.failing = ""
	p.run(t, "abc", "a-r2 b-r2 c-r2")
	kit.Equal(t, "on record", p.record(), "a:fail b:fail c: a-r2:pass b-r2:pass c-r2:pass")
}

func TestFoldersShareALedgerAndNothingElse(t *testing.T) {
	p, other := probeIn(t.TempDir()), probeIn(t.TempDir())
	other.Ledger = p.Ledger
	p.runUntil(t, "b", "ab", "a")
	other.run(t, "abc", "a b c")
	p.run(t, "bc", "a b-r2 c")
}
