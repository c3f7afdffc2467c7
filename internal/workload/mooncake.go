// Package workload describes traffic to replay.
package workload

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// BlockSize is the number of prompt tokens that one of a request's Blocks stands for.
const BlockSize = 512

const (
	maxLine   = 1 << 20
	maxTokens = 1 << 24
	maxMillis = math.MaxInt64 / float64(2*time.Millisecond) // leaves room for Unix times
)

// Request is the shape of one request, without its text.
type Request struct {
	// At is when it arrives, on the trace's own clock.
	At time.Duration
	// Input and Output are its lengths in tokens.
	Input, Output int
	// Blocks names the blocks of the prompt, of which the last may be partial. Equal ids mean equal prefixes.
	Blocks []uint64
}

// ReadMooncake yields the requests of a Mooncake trace, one JSON object a line, in the order of the file.
// An error names its line and ends the sequence.
func ReadMooncake(r io.Reader) iter.Seq2[Request, error] {
	return func(yield func(Request, error) bool) {
		lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
		lines.Buffer(nil, maxLine)
		number := 1
		for ; lines.Scan(); number++ {
			line := bytes.TrimSpace(lines.Bytes())
			if len(line) == 0 {
				continue
			}
			request, err := parseMooncake(line)
			if err != nil {
				// A failed read leaves half a line, and is the better explanation.
				yield(Request{}, fmt.Errorf("line %d: %w", number, cmp.Or(lines.Err(), err)))
				return
			}
			if !yield(request, nil) {
				return
			}
		}
		err := lines.Err()
		if errors.Is(err, bufio.ErrTooLong) {
			err = errors.New("longer than 1 MiB: want one JSON object a line")
		}
		if err != nil {
			yield(Request{}, fmt.Errorf("line %d: %w", number, err))
		}
	}
}

func parseMooncake(line []byte) (Request, error) {
	// Numbers are read as floats because data-frame libraries write 500 as 500.0.
	var record struct {
		Timestamp *float64 `json:"timestamp"`
		Input     *float64 `json:"input_length"`
		Output    *float64 `json:"output_length"`
		Blocks    []uint64 `json:"hash_ids"`
	}
	if err := json.Unmarshal(line, &record); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			return Request{}, fmt.Errorf("%s: unexpected %s", wrong.Field, wrong.Value)
		}
		return Request{}, fmt.Errorf("want one JSON object a line: %w", err)
	}
	switch {
	case record.Timestamp == nil || *record.Timestamp < 0 || *record.Timestamp > maxMillis:
		return Request{}, errors.New("timestamp: want milliseconds from the start of the trace")
	case !isLength(record.Input):
		return Request{}, fmt.Errorf("input_length: want a whole number from 0 to %d", maxTokens)
	case !isLength(record.Output):
		return Request{}, fmt.Errorf("output_length: want a whole number from 0 to %d", maxTokens)
	}
	r := Request{
		At:    time.Duration(*record.Timestamp * float64(time.Millisecond)),
		Input: int(*record.Input), Output: int(*record.Output), Blocks: record.Blocks,
	}
	// A trace cut into blocks of another size would otherwise give wrong hit rates in silence.
	if n := len(r.Blocks); n < r.Input/BlockSize || n > r.Input/BlockSize+1 {
		return Request{}, fmt.Errorf("hash_ids: %d ids for %d tokens: want one for each %d", n, r.Input, BlockSize)
	}
	return r, nil
}

func isLength(n *float64) bool {
	return n != nil && *n >= 0 && *n <= maxTokens && *n == math.Trunc(*n)
}
