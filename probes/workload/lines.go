package workload

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/warmgate/warmgate/internal/human"
)

// padding includes the byte order mark, since concatenated files have one where each begins.
const padding = " \t\r\n\ufeff"

// readLines parses each line that is not blank, with only one in memory at a time. An indented object counts as one
// line. An error names its line and ends the sequence.
func readLines[T any](r io.Reader, longest int, parse func(line []byte) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		lines := lineReader{from: bufio.NewReader(human.UTF8Reader(r)), longest: longest}
		for !lines.ended {
			number := lines.count + 1
			text, err := lines.next()
			if err == nil && len(text) == 0 {
				continue
			}
			var value T
			if err == nil {
				value, err = parse(text)
			}
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok { // An indented object has many lines.
				number += bytes.Count(text[:min(max(int(syntax.Offset), 0), len(text))], []byte("\n"))
			}
			if err != nil {
				var none T
				yield(none, fmt.Errorf("line %d: %w", number, err))
				return
			}
			if !yield(value, nil) {
				return
			}
		}
	}
}

// lineReader stands in for bufio.Scanner, which searches a long line again after every read.
type lineReader struct {
	from    *bufio.Reader
	longest int
	text    []byte
	count   int // of the lines read
	ended   bool
}

// next returns a line without its padding. A line that only opens an object goes on to the one that starts by closing it.
func (r *lineReader) next() ([]byte, error) {
	r.text = r.text[:0]
	line, err := r.appendLine()
	if string(bytes.Trim(line, padding)) == "{" {
		for err == nil && !r.ended && !bytes.HasPrefix(line, []byte("}")) {
			line, err = r.appendLine()
		}
	}
	return bytes.Trim(r.text, padding), err
}

func (r *lineReader) appendLine() ([]byte, error) {
	start := len(r.text)
	r.count++
	for {
		piece, err := r.from.ReadSlice('\n')
		r.text = append(r.text, piece...)
		r.ended = errors.Is(err, io.EOF)
		switch {
		case r.count == 1 && bytes.HasPrefix(r.text, []byte("\x1f\x8b")):
			return nil, errors.New("the file is compressed: unpack it with gunzip")
		case bytes.IndexByte(piece, 0) >= 0:
			return nil, fmt.Errorf("the file is %w", human.ErrNotText)
		case len(r.text) > r.longest:
			return nil, fmt.Errorf("longer than %d MiB: want one JSON object a line", r.longest>>20)
		case err == nil || r.ended:
			return r.text[start:], nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
}

func unmarshal(line []byte, record any) error {
	err := json.Unmarshal(line, record)
	switch wrong, mistyped := errors.AsType[*json.UnmarshalTypeError](err); {
	case err == nil:
		return nil
	case line[0] == '[':
		return errors.New("want one JSON object a line, and not a list: `jq -c '.[]'` converts one")
	case !mistyped && bytes.Contains(line, []byte("}\r{")):
		return errors.New("want one JSON object a line, and these end in CR alone: save the file with LF or CRLF")
	case !mistyped && bytes.IndexByte(line, '\n') >= 0:
		return err
	case !mistyped:
		return fmt.Errorf("want one JSON object a line: %w", err)
	case wrong.Field == "":
		return fmt.Errorf("want one JSON object a line: unexpected %s", wrong.Value)
	default:
		return fmt.Errorf("%s: unexpected %s", wrong.Field, wrong.Value)
	}
}
