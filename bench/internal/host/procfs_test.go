package host

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/prometheus/procfs"
)

func file(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }

const rollupHead = "55d0-7ffe ---p 00000000 00:00 0 [rollup]\n"

// fakeProc has a master (10) with a worker (11) and a grandchild (9), beside a stranger (12).
func fakeProc() fstest.MapFS {
	files := fstest.MapFS{"cpuinfo": file("processor\t: 0\n"), "13/cmdline": file("exited after the listing")}
	add := func(pid int, name string, parent, kb int) {
		files[fmt.Sprint(pid, "/stat")] = file(fmt.Sprintf("%d (%s) S %d%s\n", pid, name, parent, strings.Repeat(" 0", 48)))
		files[fmt.Sprint(pid, "/smaps_rollup")] = file(fmt.Sprintf("%sRss:    %d kB\nPss:  7 kB\n", rollupHead, kb))
	}
	add(10, "nginx", 1, 1000)
	add(11, "odd) S 99 (name", 10, 200)
	add(9, "grandchild", 11, 30)
	add(12, "stranger", 1, 4)
	return files
}

// mount writes the files to a folder, since procfs reads only real ones.
func mount(t *testing.T, files fstest.MapFS) procfs.FS {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	proc, err := procfs.NewFS(dir)
	if err != nil {
		t.Fatal(err)
	}
	return proc
}

func TestTreeHoldsDescendantsOnly(t *testing.T) {
	tree, err := processTree(mount(t, fakeProc()), 10)
	var got []int
	for _, p := range tree {
		got = append(got, p.PID)
	}
	if want := []int{10, 11, 9}; err != nil || !slices.Equal(got, want) {
		t.Errorf("processTree = %v, %v; want %v", got, err, want)
	}
}

func TestResidentBytesSumsTheTree(t *testing.T) {
	got, err := residentBytes(mount(t, fakeProc()), 10)
	if want := int64(1230 * 1024); err != nil || got != want {
		t.Errorf("residentBytes = %d, %v; want %d", got, err, want)
	}
}

func TestUnreadableFigureIsNotZero(t *testing.T) {
	for _, tc := range []struct{ path, text string }{
		{"11/smaps_rollup", rollupHead + "Pss: 7 kB\n"},
		{"11/smaps_rollup", rollupHead + "Rss: 7 MB\n"},
		{"11/stat", "11 nginx S 10"},
		{"11/stat", "11 (nginx) S"},
	} {
		proc := fakeProc()
		proc[tc.path] = file(tc.text)
		if got, err := residentBytes(mount(t, proc), 10); err == nil {
			t.Errorf("with %q in %s: residentBytes = %d, want an error", tc.text, tc.path, got)
		}
	}
}
