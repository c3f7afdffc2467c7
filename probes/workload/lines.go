package workload

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/warmgate/warmgate/internal/human"
)

// padding includes the byte order mark, since concatenated files have one where each begins.
const padding = " \t\r\ufeff"

// readLines parses each line that is not blank, with only one in memory at a time. An error names its line and ends the sequence.
func readLines[T any](r io.Reader, longest int, parse func(line []byte) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		lines := bufio.NewScanner(human.UTF8Reader(r))
		lines.Buffer(nil, longest)
		number := 1
		for ; lines.Scan(); number++ {
			line := bytes.Trim(lines.Bytes(), padding)
			if len(line) == 0 {
				continue
			}
			if bytes.IndexByte(line, 0) >= 0 {
				yield(none, fmt.Errorf("line %d: the file is %w", number, human.ErrNotText))
				return
			}
			value, err := parse(line)
			if err != nil {
				// A failed read leaves half a line, and is the better explanation.
				yield(none, fmt.Errorf("line %d: %w", number, cmp.Or(lines.Err(), err)))
				return
			}
			if !yield(value, nil) {
				return
			}
		}
		err := lines.Err()
		if errors.Is(err, bufio.ErrTooLong) {
			err = fmt.Errorf("longer than %d MiB: want one JSON object a line", longest>>20)
		}
		if err != nil {
			yield(none, fmt.Errorf("line %d: %w", number, err))
		}
	}
}
