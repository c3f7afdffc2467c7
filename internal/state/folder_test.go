package state

import (
	"errors"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var noLog = slog.New(slog.DiscardHandler)

func TestAnotherRouterCannotTakeTheFolderUntilItIsClosed(t *testing.T) {
	dir := t.TempDir()
	first := keepCounts(t, dir)
	_, err := Open(dir, otherAddress, noLog)
	equal(t, "refused", errors.Is(err, ErrShared), true)
	wantError(t, err, "-127.0.0.1-8080")

	first.folder.Close()
	second, err := Open(dir, otherAddress, noLog)
	must(t, err)
	second.Close()
}

func TestSuccessorAtTheSameAddressReadsAtOnceAndWritesOnceTheFolderIsFree(t *testing.T) {
	dir := t.TempDir()
	stopping := keepCounts(t, dir)
	must(t, stopping.set("before", 1))
	successor := keepCounts(t, dir)
	equal(t, "at the start", successor.String(), "map[before:1]")
	wantError(t, successor.set("new", 1), "had this address before")
	must(t, stopping.set("last", 1))

	stopping.folder.Close()
	successor.waitSaving(t)
	equal(t, "saved", successor.onDisk(t), "map[before:1 last:1 new:1]")
}

func TestFolderThatCannotBeMadeIsUsedOnceItCan(t *testing.T) {
	obstacle := filepath.Join(t.TempDir(), "a file")
	must(t, os.WriteFile(obstacle, nil, 0o600))
	c := keepCounts(t, filepath.Join(obstacle, "state"))
	wantError(t, c.set("a", 1), "not a directory")
	must(t, os.Remove(obstacle))
	c.waitSaving(t)
	equal(t, "saved", c.onDisk(t), "map[a:1]")
}

func TestDefaultFolderIsPrivateAndApartForEachAddress(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_STATE_HOME", "relative paths are ignored")
	paths := map[string]bool{}
	for _, address := range []string{"127.0.0.1:8080", "127.0.0.1:8090", "[::1]:8080", "0.0.0.0:8080", "[::]:8080"} {
		folder, err := Open("", netip.MustParseAddrPort(address), noLog)
		must(t, err)
		folder.Close()
		paths[folder.Path()] = true
		equal(t, folder.Path()+" is in the user's state folder", strings.HasPrefix(folder.Path(), home+"/.local/state/warmgate/"), true)
	}
	equal(t, "folders, with one for both wildcards", len(paths), 4)

	must(t, keepCounts(t, "").set("a", 1))
	must(t, filepath.Walk(home+"/.local", func(path string, info fs.FileInfo, err error) error {
		must(t, err)
		equal(t, "others' rights to "+path, info.Mode().Perm()&0o077, 0)
		return nil
	}))
}

func TestUserWithNoHomeIsToldToNameAFolder(t *testing.T) {
	t.Setenv("HOME", "")
	t.Setenv("XDG_STATE_HOME", "")
	t.Chdir(t.TempDir())
	c := keepCounts(t, "")
	wantError(t, c.set("a", 1), "--state-dir")
	c.folder.Close()
	files, err := os.ReadDir(".")
	must(t, err)
	equal(t, "files in the working folder", len(files), 0)
}
