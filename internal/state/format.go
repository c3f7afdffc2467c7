package state

import (
	"bufio"
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Schema names the format of the folder's files. A file that names another is neither read nor changed.
const Schema = "warmgate.state/v1"

const header = `{"schema":"` + Schema + `"}` + "\n"

// maxLine is above the longest record: a replica's SPEC of 64 KiB, with every byte escaped.
const maxLine = 1 << 20

// A reader reads one journal's file.
type reader struct {
	in      *bufio.Reader
	lines   int   // whole lines after the header
	damaged int   // those of them that hold no record
	size    int64 // of the header and the whole lines; 0 if the header is cut short
	err     error
}

// newReader reads the header. An error means that the file must be left alone.
func newReader(file io.Reader) (*reader, error) {
	r := &reader{in: bufio.NewReaderSize(file, maxLine)}
	line, err := r.in.ReadSlice('\n')
	var named struct {
		Schema string `json:"schema"`
	}
	_ = json.Unmarshal(line, &named) // A line that is not a header names no schema.
	switch {
	case err == nil && named.Schema == Schema:
		r.size = int64(len(line))
	case errors.Is(err, io.EOF) && strings.HasPrefix(header, string(line)):
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
		return nil, err
	default:
		return nil, fmt.Errorf("its format is %.100q, not %s, so it is left alone: run the release that wrote it, or move it away", named.Schema, Schema)
	}
	return r, nil
}

// readRecords yields the records of r. It passes over damaged lines, and over a last line that was cut short.
func readRecords[T any](r *reader, yield func(T) bool) {
	for {
		line, err := r.in.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			if !errors.Is(err, io.EOF) {
				r.err = err
			}
			return
		}
		r.lines++
		r.size += int64(len(line))
		var record T
		if json.Unmarshal(line, &record) != nil {
			r.damaged++
		} else if !yield(record) {
			return
		}
	}
}

// appendRecord adds a record's line to out.
func appendRecord[T any](out *bytes.Buffer, record *T) {
	if err := json.MarshalWrite(out, record, jsontext.AllowInvalidUTF8(true)); err != nil {
		panic(err) // Only a type that JSON cannot encode fails.
	}
	out.WriteByte('\n')
}
