package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

type note struct {
	Text string
	Body Raw
}

// sealed writes an attempt that has these records and a log.
func sealed(t *testing.T, secrets []string, notes ...note) (dir string, e Entry) {
	t.Helper()
	dir, e = t.TempDir(), Entry{Case: "a", Attempt: "a"}
	w, err := Create(filepath.Join(dir, e.Attempt), secrets...)
	kit.Must(t, err)
	for _, n := range notes {
		w.Append(n)
	}
	kit.Must(t, w.Close())
	kit.Must(t, os.WriteFile(filepath.Join(w.Dir, "engine 1.log"), []byte("started\n"), 0o600))
	e.Seal, err = Seal(w.Dir)
	kit.Must(t, err)
	return dir, e
}

func edit(t *testing.T, path string, change func(string) string) {
	t.Helper()
	content, err := os.ReadFile(path)
	kit.Must(t, err)
	kit.Must(t, os.WriteFile(path, []byte(change(string(content))), 0o600))
}

func replacing(from, to string) func(string) string {
	return func(text string) string { return strings.Replace(text, from, to, 1) }
}

func withoutLine(n int) func(string) string {
	return func(text string) string {
		return strings.Join(slices.Delete(strings.SplitAfter(text, "\n"), n-1, n), "")
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestBytesComeBackAsTheyWent(t *testing.T) {
	notes := []note{{Body: Raw("")}, {Body: Raw("{ \"a\":\"\\u0075\" }\r\n\x00<\u2028")}, {Body: Raw("cut \xe5\xb7")}, {Body: Raw(`{"base64":"YQ=="}`)}}
	got, err := Load[note](sealed(t, nil, notes...))
	kit.Must(t, err)
	kit.Equal(t, "records", fmt.Sprintf("%q", got), fmt.Sprintf("%q", notes))
}

func TestSecretsAreHidden(t *testing.T) {
	for _, secret := range []string{"sk-hunter2", `hunter2"\<`, "warmgate"} {
		got, err := Load[note](sealed(t, []string{"", "EMPTY", secret}, note{"EMPTY " + secret, Raw(secret)}, note{Body: Raw(secret + "\xe5")}))
		kit.Must(t, err)
		kit.Equal(t, secret, fmt.Sprintf("%q", got), `[{"EMPTY [hidden]" "[hidden]"} {"" "[hidden]\xe5"}]`)
	}
}

func TestRecordsAreOnDiskAtOnceFromAnyGoroutine(t *testing.T) {
	w, err := Create(filepath.Join(t.TempDir(), "a"))
	kit.Must(t, err)
	var writers sync.WaitGroup
	for i := range 50 {
		writers.Go(func() { w.Append(i) })
	}
	writers.Wait()
	got, err := Read[int](w.Dir)
	kit.Must(t, err)
	kit.Equal(t, "distinct records", len(slices.Compact(slices.Sorted(slices.Values(got)))), 50)

	_, err = Create(w.Dir)
	kit.Equal(t, "the folder is not reused", errors.Is(err, fs.ErrExist), true)
	w.Append(math.NaN())
	w.Append(1)
	wantError(t, w.Close(), "NaN")
}

func TestAnyChangeToAFolderIsNamed(t *testing.T) {
	edited := func(change func(string) string) func(string) error {
		return func(path string) error { edit(t, path, change); return nil }
	}
	for _, c := range []struct {
		file, want string
		change     func(path string) error
	}{
		{recordsFile, "was edited", edited(replacing("one", "two"))},
		{recordsFile, "was edited or cut short", edited(withoutLine(3))},
		{recordsFile, "is missing", os.Remove},
		{"engine 1.log", "was edited", edited(strings.ToUpper)},
		{"engine 1.log", "is not a plain file", func(path string) error { return errors.Join(os.Remove(path), syscall.Mkfifo(path, 0o600)) }},
		{sumsFile, "was edited", edited(withoutLine(1))},
		{sumsFile, "is missing", os.Remove},
	} {
		dir, e := sealed(t, nil, note{Text: "one"}, note{Text: "last"})
		kit.Must(t, c.change(filepath.Join(dir, e.Attempt, c.file)))
		_, err := Load[note](dir, e)
		wantError(t, err, c.file+" "+c.want)
	}
}

func TestAnUnsealedFileShowsTheLineThatChanged(t *testing.T) {
	for want, change := range map[string]func(string) string{
		"records.jsonl:1": withoutLine(1),
		"records.jsonl:2": replacing("one", "two"),
		"records.jsonl:3": func(text string) string { return text[:len(text)-5] },
	} {
		dir, e := sealed(t, nil, note{Text: "one"}, note{Text: "last"})
		edit(t, filepath.Join(dir, e.Attempt, recordsFile), change)
		_, err := Read[note](filepath.Join(dir, e.Attempt))
		wantError(t, err, want)
	}
}

func TestLoadStaysInsideTheEvidence(t *testing.T) {
	dir, e := sealed(t, nil)
	e.Attempt = "../" + e.Attempt
	_, err := Load[note](filepath.Join(dir, "inner"), e)
	wantError(t, err, "not a folder of the evidence")
}

func TestTheIndexShowsAnEdit(t *testing.T) {
	dir := t.TempDir()
	_, err := ReadIndex(dir)
	kit.Equal(t, "none yet", errors.Is(err, fs.ErrNotExist), true)
	index := Index{Run: "run", Cases: []Entry{{Case: "a", About: []byte(`{ "text": "\u0041 <\u2028\n", "n": 1.50 }`), Seal: "old"}, {Case: "b"}}}
	kit.Must(t, index.Save(dir))
	got, err := ReadIndex(dir)
	kit.Must(t, err)
	kit.Equal(t, "read back", got.Run == "run" && len(got.Cases) == 2 && bytes.Contains(got.Cases[0].About, []byte("1.50")), true)

	for _, c := range []struct {
		want   string
		change func(string) string
	}{
		{ErrAltered.Error(), replacing("old", "new")},
		{ErrAltered.Error(), func(text string) string { return text[:len(text)/2] }},
		{`its format is "warmgate.evidence/v9"`, replacing("/v1", "/v9")},
	} {
		kit.Must(t, index.Save(dir))
		edit(t, filepath.Join(dir, indexFile), c.change)
		_, err := ReadIndex(dir)
		wantError(t, err, c.want)
	}
}
