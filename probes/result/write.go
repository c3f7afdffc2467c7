package result

import (
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Encode writes a result as indented JSON, the same bytes each time. Invalid UTF-8 becomes U+FFFD.
func Encode(w io.Writer, r Result) error {
	var content any = r
	if c, ok := r.(*Campaign); ok && c.Foreign != nil {
		content = c.Foreign.original // Our own fields would add values that the original does not have.
	}
	data, err := json.Marshal(content, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return fmt.Errorf("encode %s: %w", Name(r), err)
	}
	_, err = w.Write(append(data, '\n'))
	return err
}

// WriteFile replaces a file so that a reader, or a crash, finds the old content or the new and never a part.
// It writes through a link, and straight into a pipe or device.
func WriteFile(path string, data []byte) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, 0o644)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := replace(path, data); err != nil {
		if e, ok := errors.AsType[*os.PathError](err); ok {
			err = e.Err // Its path is the temporary file's.
		}
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

func replace(path string, data []byte) error {
	temporary := filepath.Join(filepath.Dir(path), ".tmp-"+rand.Text())
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
