package state

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	address, otherAddress = netip.MustParseAddrPort("127.0.0.1:8080"), netip.MustParseAddrPort("127.0.0.1:8090")
	// patient never takes a busy machine for a stuck disk.
	patient = timing{start: time.Minute, write: time.Minute, sync: time.Minute, close: time.Minute, check: 5 * time.Millisecond}
)

type entry struct {
	Key   string `json:"key"`
	Count int    `json:"count"`
}

// counts is a table whose higher count wins.
type counts struct {
	*Journal[entry]
	folder *Folder
	path   string

	mu    sync.Mutex
	byKey map[string]int
	log   bytes.Buffer
}

func (c *counts) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.Write(line)
}

func (c *counts) logged(text string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Count(c.log.String(), text)
}

func (c *counts) load(entries iter.Seq[entry]) {
	for e := range entries {
		c.mu.Lock()
		c.byKey[e.Key] = max(c.byKey[e.Key], e.Count)
		c.mu.Unlock()
	}
}

func (c *counts) clone() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.byKey)
}

func (c *counts) all(yield func(entry) bool) {
	for key, count := range c.clone() {
		if !yield(entry{key, count}) {
			return
		}
	}
}

func (c *counts) set(key string, count int) error {
	c.load(slices.Values([]entry{{key, count}}))
	c.Append(entry{key, count})
	return c.Flush()
}

func (c *counts) String() string { return fmt.Sprint(c.clone()) }

type setup struct {
	timing timing
	write  func(*os.File, []byte) (int, error)
	// whileWriting runs once the table has been read for a rewrite.
	whileWriting func()
}

const limit = 20

func keepCounts(t *testing.T, dir string, tune ...func(*setup)) *counts {
	t.Helper()
	s := setup{timing: patient, write: (*os.File).Write, whileWriting: func() {}}
	for _, change := range tune {
		change(&s)
	}
	c := &counts{byKey: map[string]int{}, path: filepath.Join(dir, "counts.jsonl")}
	var err error
	c.folder, err = open(dir, address, slog.New(slog.NewTextHandler(c, nil)), s.timing)
	must(t, err)
	t.Cleanup(c.folder.Close)
	c.folder.write = s.write
	c.Journal = Keep(c.folder, Table[entry]{Name: "counts", Limit: limit, Load: c.load, All: func(yield func(entry) bool) {
		c.all(yield)
		s.whileWriting()
	}})
	return c
}

// onDisk returns what a router would find if this one were killed now.
func (c *counts) onDisk(t *testing.T) string {
	t.Helper()
	content, err := os.ReadFile(c.path)
	must(t, err)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "counts.jsonl"), content, 0o600))
	next := keepCounts(t, dir)
	defer next.folder.Close()
	return next.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline, poll := time.Now().Add(time.Minute), time.Tick(time.Millisecond); !holds(); <-poll {
		if time.Now().After(deadline) {
			t.Fatalf("never true: %s", what)
		}
	}
}

func (c *counts) waitSaving(t *testing.T) {
	t.Helper()
	eventually(t, "it saves", func() bool { return c.folder.Err() == nil })
	must(t, c.Flush())
}

func TestFileCutAtAnyByteKeepsItsWholeRecordsAndTakesMore(t *testing.T) {
	dir := t.TempDir()
	first := keepCounts(t, dir)
	bySize := map[int]map[string]int{0: {}}
	for i, key := range []string{"a", "line\nbreak \"}", "é日本", "a"} {
		must(t, first.set(key, 10+i))
		info, err := os.Stat(first.path)
		must(t, err)
		bySize[int(info.Size())] = first.clone()
	}
	first.folder.Close()
	whole, err := os.ReadFile(first.path)
	must(t, err)

	var want map[string]int
	for size := range len(whole) + 1 {
		if flushed, found := bySize[size]; found {
			want = flushed
		}
		must(t, os.WriteFile(first.path, whole[:size], 0o600))
		c := keepCounts(t, dir)
		equal(t, fmt.Sprint("cut at ", size), c.String(), fmt.Sprint(want))
		must(t, c.set("later", 1))
		equal(t, fmt.Sprint("after a cut at ", size), c.onDisk(t), c.String())
		c.folder.Close()
	}
}

func TestDamagedLinesCostOnlyThemselves(t *testing.T) {
	dir := t.TempDir()
	lines := header + `{"key":"a","count":1}` + "\n" + strings.Repeat("\x00", 2*maxLine+5) + "\n" + `{"key":"b","count":2,"newer":true}` + "\n"
	must(t, os.WriteFile(filepath.Join(dir, "counts.jsonl"), []byte(lines), 0o600))
	c := keepCounts(t, dir)
	equal(t, "loaded", c.String(), "map[a:1 b:2]")
	equal(t, "warnings", c.logged("damaged lines"), 1)
	c.folder.Close()
	equal(t, "warnings at the next start", keepCounts(t, dir).logged("damaged lines"), 0)
}

func TestFileOfAnotherFormatIsNeverChanged(t *testing.T) {
	for content, cause := range map[string]string{
		`{"schema":"warmgate.state/v2"}` + "\n" + `{"key":"a","count":1}` + "\n": `"warmgate.state/v2", not warmgate.state/v1`,
		"someone's notes": "left alone",
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "counts.jsonl"), []byte(content), 0o600))
		c := keepCounts(t, dir)
		equal(t, "loaded", c.String(), "map[]")
		wantError(t, c.set("b", 1), cause)
		c.folder.Close()
		after, err := os.ReadFile(c.path)
		must(t, err)
		equal(t, "the file", string(after), content)
	}
}

func TestFileStaysBoundedAndLosesNothingThatIsAppendedDuringARewrite(t *testing.T) {
	rewriting, resume := make(chan struct{}), make(chan struct{})
	var started atomic.Bool
	c := keepCounts(t, t.TempDir(), func(s *setup) {
		s.whileWriting = func() {
			if started.Load() {
				rewriting <- struct{}{}
				<-resume
			}
		}
	})
	started.Store(true)
	lines := func() int {
		content, err := os.ReadFile(c.path)
		must(t, err)
		return bytes.Count(content, []byte("\n")) - 1
	}
	count := 0
	for round := range 5 {
		for lines() <= limit*3/2 {
			count++
			must(t, c.set("busy", count))
		}
		<-rewriting
		must(t, c.set(fmt.Sprint("during ", round), 1))
		equal(t, "during the rewrite", c.onDisk(t), c.String())
		resume <- struct{}{}
		eventually(t, "the file has one line for each key", func() bool { return lines() == round+2 })
		equal(t, "after the rewrite", c.onDisk(t), c.String())
	}
}

func TestFullDiskIsReportedOnceAndAllIsSavedWhenItHasRoom(t *testing.T) {
	var full atomic.Bool
	var refusals atomic.Int64
	c := keepCounts(t, t.TempDir(), func(s *setup) {
		s.write = func(file *os.File, p []byte) (int, error) {
			if !full.Load() {
				return file.Write(p)
			}
			refusals.Add(1)
			n, _ := file.Write(p[:len(p)/2])
			return n, &os.PathError{Op: "write", Path: file.Name(), Err: syscall.ENOSPC}
		}
	})
	must(t, c.set("before", 1))
	full.Store(true)
	wantError(t, c.set("first", 1), "no space left")
	wantError(t, c.set("second", 1), "no space left")
	eventually(t, "it has tried again", func() bool { return refusals.Load() > 3 })
	equal(t, "meanwhile", c.onDisk(t), "map[before:1]")
	equal(t, "errors in the log", c.logged("not being saved"), 1)

	full.Store(false)
	c.waitSaving(t)
	equal(t, "afterwards", c.onDisk(t), "map[before:1 first:1 second:1]")
}

func TestStuckDiskHoldsUpNobodyAndTheQueueIsBounded(t *testing.T) {
	var disk sync.RWMutex
	c := keepCounts(t, t.TempDir(), func(s *setup) {
		s.timing.write = 20 * time.Millisecond
		s.write = func(file *os.File, p []byte) (int, error) {
			disk.RLock()
			defer disk.RUnlock()
			return file.Write(p)
		}
	})
	disk.Lock()
	wantError(t, c.set("first", 1), "has not answered")
	wantError(t, c.set("dropped from the queue", 1), "has not answered")
	for range maxPending {
		c.Append(entry{"first", 1})
	}
	c.Journal.mu.Lock()
	equal(t, "the queue has been cut", len(c.pending) < maxPending, true)
	c.Journal.mu.Unlock()

	disk.Unlock()
	eventually(t, "all is saved", func() bool { return c.onDisk(t) == c.String() })
}

func TestDiskThatHangsAtTheStartDelaysNeitherServingNorStopping(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "counts.jsonl")
	must(t, syscall.Mkfifo(path, 0o600))
	c := keepCounts(t, dir, func(s *setup) { s.timing.start, s.timing.close = 20*time.Millisecond, time.Millisecond })
	wantError(t, c.set("early", 1), "has not been read")
	c.folder.Close()

	pipe, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	must(t, os.Remove(path))
	_, err = pipe.WriteString(header + `{"key":"late","count":1}` + "\n")
	must(t, errors.Join(err, pipe.Close()))
	c.folder.writers.Wait()
	equal(t, "once it answers", c.String(), "map[early:1 late:1]")
}

func TestDeletedFolderIsWrittenAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	c := keepCounts(t, dir)
	must(t, c.set("a", 1))
	must(t, os.Rename(dir, dir+".old"))
	eventually(t, "it has noticed", func() bool { return c.logged("saved again") == 1 })
	equal(t, "saved", c.onDisk(t), "map[a:1]")
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(header + `{"key":"a","count":1}` + "\n{\n" + `{"key":"b"`))
	f.Add([]byte(`{"schema":"warmgate.state/v2"}` + "\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		read := func(content []byte) (*reader, []entry) {
			r, err := newReader(bytes.NewReader(content))
			if err != nil {
				t.Skip()
			}
			return r, slices.Collect(func(yield func(entry) bool) { readRecords(r, yield) })
		}
		r, before := read(content)
		equal(t, "lines", len(before)+r.damaged, r.lines)
		if r.size == 0 {
			return
		}
		file := bytes.NewBuffer(slices.Clone(content[:r.size]))
		added := entry{Key: strings.ToValidUTF8(string(content), "?")}
		appendRecord(file, &added)
		if _, after := read(file.Bytes()); !slices.Equal(after, append(before, added)) {
			t.Errorf("%v became %v after an append", before, after)
		}
	})
}
