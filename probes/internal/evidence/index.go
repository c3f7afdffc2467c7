package evidence

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/warmgate/warmgate/probes/result"
)

const indexFile = "index.json"

// ErrAltered is an index that does not match its own checksum.
var ErrAltered = errors.New("it was edited or cut short")

// Index lists a run's cases, and the evidence for those that have finished.
type Index struct {
	Run      string           `json:"run"` // its id in the ledger
	Warmgate string           `json:"warmgate_version"`
	Cases    []Entry          `json:"cases"`
	Attempts []result.Attempt `json:"attempts"`
}

// Entry is one case. Attempt and Seal are empty until it has finished.
type Entry struct {
	Case    string         `json:"case"`
	About   jsontext.Value `json:"about"` // enough to name its rows, should its folder be lost
	Attempt string         `json:"attempt"`
	Seal    string         `json:"seal"`
}

// Unfinished counts the cases that have no attempt yet.
func (x Index) Unfinished() (n int) {
	for _, e := range x.Cases {
		if e.Attempt == "" {
			n++
		}
	}
	return n
}

type sealedIndex struct {
	Schema string         `json:"schema"`
	SHA256 string         `json:"sha256"` // of Index, without its spaces
	Index  jsontext.Value `json:"index"`
}

// Dir is where a probe's evidence lies in an output folder.
func Dir(out, probe string) string { return filepath.Join(out, "evidence", probe) }

// Save replaces the index in dir.
func (x Index) Save(dir string) error {
	content, err := json.Marshal(x)
	if err != nil {
		return err
	}
	sealed, err := json.Marshal(sealedIndex{schema, Checksum(content), content}, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return result.WriteFile(filepath.Join(dir, indexFile), append(sealed, '\n'))
}

// ReadIndex reads the index in dir.
func ReadIndex(dir string) (x Index, err error) {
	path := filepath.Join(dir, indexFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return x, err
	}
	var sealed sealedIndex
	err = json.Unmarshal(content, &sealed)
	if err == nil && sealed.Schema != schema {
		return x, fmt.Errorf("%s: its format is %q, and this warmgate reads %q", path, sealed.Schema, schema)
	}
	if err != nil || sealed.Index.Compact() != nil || Checksum(sealed.Index) != sealed.SHA256 || json.Unmarshal(sealed.Index, &x) != nil {
		return Index{}, fmt.Errorf("%s: %w", path, ErrAltered)
	}
	return x, nil
}

// Load returns the records of a finished case, if its folder under dir is as it was sealed.
func Load[T any](dir string, e Entry) ([]T, error) {
	if !filepath.IsLocal(e.Attempt) {
		return nil, fmt.Errorf("%q is not a folder of the evidence", e.Attempt)
	}
	folder := filepath.Join(dir, e.Attempt)
	if err := Check(folder, e.Seal); err != nil {
		return nil, err
	}
	return Read[T](folder)
}
