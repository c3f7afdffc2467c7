// Package evidence keeps what a probe saw, as it sees it, in a form that shows any later change.
//
// Each attempt at a case has a folder of records and logs, sealed by a list of checksums. An index names the
// folders that a result rests on, with their seals.
package evidence

import (
	"bytes"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

const (
	schema      = "warmgate.evidence/v1"
	recordsFile = "records.jsonl"
)

// line has a checksum over the one before it and its own record, so that even an unsealed file shows an edit.
type line struct {
	SHA256 string         `json:"sha256"`
	Record jsontext.Value `json:"record"`
}

type header struct {
	Schema string `json:"schema"`
}

func chain(previous string, record []byte) string {
	return Checksum(append([]byte(previous), record...))
}

// Checksum is data's SHA-256, in hex.
func Checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Writer appends records to one attempt's folder. It is safe for concurrent use.
type Writer struct {
	Dir string

	mu       sync.Mutex
	secrets  []string
	file     *os.File
	previous string
	err      error
}

// Create makes the folder, which must be new. The secrets are hidden wherever an engine may have echoed them.
func Create(dir string, secrets ...string) (*Writer, error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(dir, recordsFile))
	if err != nil {
		return nil, err
	}
	w := &Writer{Dir: dir, file: file}
	w.Append(header{schema}) // This comes before the secrets are set, since one may be a substring of the header.
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			w.secrets = append(w.secrets, secret)
		}
	}
	return w, nil
}

// Append writes a record at once. Its first error is kept for Close.
func (w *Writer) Append(record any) {
	encoded, err := encodeWithout(w.secrets, record)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil && err == nil {
		w.previous = chain(w.previous, encoded)
		_, err = fmt.Fprintf(w.file, `{"sha256":%q,"record":%s}`+"\n", w.previous, encoded)
	}
	if w.err == nil {
		w.err = err
	}
}

// Close ends the records.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return errors.Join(w.err, w.file.Sync(), w.file.Close())
}

// Read returns the records in dir. Call Check first, since Read cannot tell that a file was cut between two lines.
func Read[T any](dir string) ([]T, error) {
	content, err := os.ReadFile(filepath.Join(dir, recordsFile))
	if err != nil {
		return nil, err
	}
	var records []T
	previous, number := "", 0
	for text := range bytes.Lines(content) {
		number++
		var l line
		if json.Unmarshal(text, &l) != nil || l.SHA256 != chain(previous, l.Record) {
			return nil, fmt.Errorf("%s:%d: the line does not match its checksum", recordsFile, number)
		}
		previous = l.SHA256
		if number == 1 {
			var h header
			if json.Unmarshal(l.Record, &h) != nil || h.Schema != schema {
				return nil, fmt.Errorf("%s:1: its format is %q, and this warmgate reads %q", recordsFile, h.Schema, schema)
			}
			continue
		}
		var record T
		if err := json.Unmarshal(l.Record, &record); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", recordsFile, number, err)
		}
		records = append(records, record)
	}
	return records, nil
}
