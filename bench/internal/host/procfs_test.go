package host

import (
	"slices"
	"testing"
	"testing/fstest"
)

func file(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }

// fakeProc has a master (10) with a worker (11) and a grandchild (9), beside a stranger (12).
func fakeProc() fstest.MapFS {
	return fstest.MapFS{
		"cpuinfo":         file("processor\t: 0\n"),
		"10/stat":         file("10 (nginx) S 1 10 10 0 -1\n"),
		"10/smaps_rollup": file("55d0-7ffe ---p 00000000 00:00 0 [rollup]\nRss:    1000 kB\nPss:  7 kB\n"),
		"11/stat":         file("11 (odd) S 99 (name) R 10 10 10 0 -1\n"),
		"11/smaps_rollup": file("Rss:     200 kB\n"),
		"9/stat":          file("9 (grandchild) S 11 10 10 0 -1\n"),
		"9/smaps_rollup":  file("Rss:      30 kB\n"),
		"12/stat":         file("12 (stranger) S 1 12 12 0 -1\n"),
		"12/smaps_rollup": file("Rss:       4 kB\n"),
		"13/cmdline":      file("exited after the listing"),
	}
}

func TestTreeHoldsDescendantsOnly(t *testing.T) {
	got, err := tree(fakeProc(), 10)
	if want := []int{10, 11, 9}; err != nil || !slices.Equal(got, want) {
		t.Errorf("tree = %v, %v; want %v", got, err, want)
	}
}

func TestResidentBytesSumsTheTree(t *testing.T) {
	got, err := residentBytes(fakeProc(), 10)
	if want := int64(1230 * 1024); err != nil || got != want {
		t.Errorf("residentBytes = %d, %v; want %d", got, err, want)
	}
}

func TestUnreadableFigureIsNotZero(t *testing.T) {
	for _, tc := range []struct{ path, text string }{
		{"11/smaps_rollup", "Pss: 7 kB\n"},
		{"11/smaps_rollup", "Rss: 7 MB\n"},
		{"11/stat", "11 nginx S 10"},
		{"11/stat", "11 (nginx) S"},
	} {
		proc := fakeProc()
		proc[tc.path] = file(tc.text)
		if got, err := residentBytes(proc, 10); err == nil {
			t.Errorf("with %q in %s: residentBytes = %d, want an error", tc.text, tc.path, got)
		}
	}
}

func TestFieldMatchesTheWholeName(t *testing.T) {
	const cpuinfo = "model\t\t: 1\nmodel name\t: Chip: 9000\nmodel name\t: second\n"
	if got := field(cpuinfo, "model name"); got != "Chip: 9000" {
		t.Errorf("field = %q", got)
	}
}
