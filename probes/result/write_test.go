package result

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestEncodeKeepsWhatItCan(t *testing.T) {
	r, err := parse("f", encoded(t, &Qualification{Schema: QualificationSchema, Limits: []string{"a\xffb"}, Changes: []Change{}}))
	must(t, err)
	equal(t, "invalid UTF-8", r.(*Qualification).Limits[0], "a\ufffdb")
	equal(t, "a baseline with no change is still one", r.(*Qualification).Changes != nil, true)
}

func TestReadersNeverSeeHalfAFile(t *testing.T) {
	dir := t.TempDir()
	path, size := filepath.Join(dir, "f"), 1<<20
	must(t, WriteFile(path, make([]byte, size)))
	var group sync.WaitGroup
	for writer := range byte(4) {
		group.Go(func() {
			for range 5 {
				equal(t, "write", WriteFile(path, bytes.Repeat([]byte{writer}, size)), nil)
				data, _ := os.ReadFile(path)
				equal(t, "whole", len(data) == size && bytes.Count(data, data[:1]) == size, true)
			}
		})
	}
	group.Wait()
	left, err := os.ReadDir(dir)
	must(t, err)
	equal(t, "files left", len(left), 1)
}

func TestWriteFileKeepsALink(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	must(t, WriteFile(target, []byte("old")))
	must(t, os.Symlink(target, link))
	must(t, WriteFile(link, []byte("new")))
	data, err := os.ReadFile(target)
	must(t, err)
	equal(t, "target", string(data), "new")
}

func TestWriteFileNamesTheUsersPath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent", "f")
	equal(t, "names the path", strings.HasPrefix(fmt.Sprint(WriteFile(path, nil)), "write "+path+": no such"), true)
}
