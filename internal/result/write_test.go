package result

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestEncodeKeepsWhatItCan(t *testing.T) {
	r, err := parse("f", encoded(t, &Qualification{Schema: QualificationSchema, Limits: []string{"a\xffb"}, Changes: []Change{}}))
	kit.Must(t, err)
	kit.Equal(t, "invalid UTF-8", r.(*Qualification).Limits[0], "a\ufffdb")
	kit.Equal(t, "a baseline with no change is still one", r.(*Qualification).Changes != nil, true)
}

func TestReadersNeverSeeHalfAFile(t *testing.T) {
	dir := t.TempDir()
	path, size := filepath.Join(dir, "f"), 1<<20
	kit.Must(t, WriteFile(path, make([]byte, size)))
	var group sync.WaitGroup
	for writer := range byte(4) {
		group.Go(func() {
			for range 5 {
				kit.Equal(t, "write", WriteFile(path, bytes.Repeat([]byte{writer}, size)), nil)
				data, _ := os.ReadFile(path)
				kit.Equal(t, "whole", len(data) == size && bytes.Count(data, data[:1]) == size, true)
			}
		})
	}
	group.Wait()
	left, err := os.ReadDir(dir)
	kit.Must(t, err)
	kit.Equal(t, "files left", len(left), 1)
}

func TestWriteFileKeepsALink(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	kit.Must(t, WriteFile(target, []byte("old")))
	kit.Must(t, os.Symlink(target, link))
	kit.Must(t, WriteFile(link, []byte("new")))
	data, err := os.ReadFile(target)
	kit.Must(t, err)
	kit.Equal(t, "target", string(data), "new")
}

func TestWriteFileNamesTheUsersPath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent", "f")
	kit.Equal(t, "names the path", strings.HasPrefix(fmt.Sprint(WriteFile(path, nil)), "write "+path+": no such"), true)
}
