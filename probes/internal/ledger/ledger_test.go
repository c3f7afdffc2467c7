package ledger

import (
	"bytes"
	"database/sql"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "ledger.db") }

func opened(t *testing.T, path string) *Ledger {
	t.Helper()
	l, err := Open(path)
	kit.Must(t, err)
	t.Cleanup(func() { kit.Must(t, l.Close()) })
	return l
}

// written returns a database that plain SQL has made.
func written(t *testing.T, script string) (path string) {
	t.Helper()
	path = newPath(t)
	db, err := sql.Open("sqlite", path)
	kit.Must(t, err)
	_, err = db.Exec(script)
	kit.Must(t, err)
	kit.Must(t, db.Close())
	return path
}

func contents(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	kit.Must(t, err)
	return data
}

// gives(t, want)(f()) checks both of f's results.
func gives[T any](t *testing.T, want T) func(T, error) {
	return func(got T, err error) {
		t.Helper()
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
		}
	}
}

func failsWith(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %q in it", err, part)
		}
	}
}

// refusedUntouched also checks that nothing beside the file came or went.
func refusedUntouched(t *testing.T, path, cause string) {
	t.Helper()
	folder := func() map[string]string {
		entries, err := os.ReadDir(filepath.Dir(path))
		kit.Must(t, err)
		files := map[string]string{}
		for _, entry := range entries {
			files[entry.Name()] = string(contents(t, filepath.Join(filepath.Dir(path), entry.Name())))
		}
		return files
	}
	before := folder()
	l, err := Open(path)
	failsWith(t, err, "ledger "+path+": ", cause)
	if err == nil {
		kit.Must(t, l.Close())
	}
	if !reflect.DeepEqual(folder(), before) {
		t.Error("the files have changed")
	}
}

func TestABadFileIsRefusedAndLeftAlone(t *testing.T) {
	const page = 4096
	frozen := string(contents(t, "testdata/version1.sql"))
	whole := contents(t, written(t, frozen))
	scribbled := bytes.Clone(whole)
	copy(scribbled[2*page:], bytes.Repeat([]byte{0xff}, page))
	for name, c := range map[string]struct {
		data  []byte
		cause string
	}{
		"text":               {[]byte("profiles: []\n"), "not a database"},
		"one byte":           {[]byte("\n"), "not a database"},
		"scribbled on":       {scribbled, "corrupt"},
		"cut in its header":  {whole[:50], "cut short"},
		"cut between pages":  {whole[:len(whole)-page], "malformed"},
		"cut by one byte":    {whole[:len(whole)-1], "cut short"},
		"newer":              {contents(t, written(t, frozen+"PRAGMA user_version = 99")), "version 99 is newer"},
		"foreign tables":     {contents(t, written(t, "CREATE TABLE runs (x)")), "another program's"},
		"foreign id":         {contents(t, written(t, "PRAGMA application_id = 7")), "another program's"},
		"foreign version":    {contents(t, written(t, "PRAGMA user_version = 1")), "another program's"},
		"foreign, with WAL":  {contents(t, written(t, "PRAGMA journal_mode = WAL; CREATE TABLE t (x)")), "another program's"},
		"a negative version": {contents(t, written(t, frozen+"PRAGMA user_version = -1")), "another program's"},
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			kit.Must(t, os.WriteFile(path, c.data, 0o600))
			refusedUntouched(t, path, c.cause)
		})
	}
	_, err := Open(t.TempDir())
	failsWith(t, err, "not a file")
}

func TestAnotherProgramsWriteAheadLogIsLeftAlone(t *testing.T) {
	live, crashed := newPath(t), newPath(t)
	db, err := sql.Open("sqlite", live)
	kit.Must(t, err)
	defer db.Close()
	_, err = db.Exec("PRAGMA journal_mode = WAL; CREATE TABLE t (x)")
	kit.Must(t, err)
	for _, suffix := range []string{"", "-wal"} {
		kit.Must(t, os.WriteFile(crashed+suffix, contents(t, live+suffix), 0o600))
	}
	refusedUntouched(t, crashed, "another program's")
}

func TestAnyPathNamesOnePrivateFile(t *testing.T) {
	for _, path := range []string{"a b/c?mode=ro&d#e", "100%/%41.db", "it's \"é\"\n\\;.db", ":memory:", "file:x", "\xff.db"} {
		t.Chdir(t.TempDir())
		if err := os.WriteFile("_"+filepath.Base(path), nil, 0o600); err != nil {
			continue // macOS takes only UTF-8.
		}
		gives(t, 1)(opened(t, path).BeginRound("run", true))
		gives(t, 2)(opened(t, path).BeginRound("run", true))
		info, err := os.Stat(path)
		kit.Must(t, err)
		if info.Size() == 0 || info.Mode().Perm() != 0o600 {
			t.Errorf("%q has %d bytes and mode %v", path, info.Size(), info.Mode())
		}
	}
}

func TestDefaultPath(t *testing.T) {
	t.Setenv("HOME", "/home/ann")
	t.Setenv("XDG_STATE_HOME", "/state")
	gives(t, "/state/warmgate/ledger.db")(DefaultPath())
	t.Setenv("XDG_STATE_HOME", "relative")
	gives(t, "/home/ann/.local/state/warmgate/ledger.db")(DefaultPath())
	t.Setenv("HOME", "")
	_, err := DefaultPath()
	failsWith(t, err, "--ledger")
}

func TestALedgerThatAnybodyMayWriteIsRefused(t *testing.T) {
	path := newPath(t)
	opened(t, path)
	kit.Must(t, os.Chmod(path, 0o666))
	refusedUntouched(t, path, "anybody may write")
	kit.Must(t, os.Chmod(path, 0o660))
	opened(t, path)
}
