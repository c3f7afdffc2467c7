// Package workload reads traffic to replay, and generates text to send.
package workload

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"time"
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
func ReadMooncake(r io.Reader) iter.Seq2[Request, error] { return readLines(r, maxLine, parseMooncake) }

// ReplayMooncake is ReadMooncake for a caller that replays the trace as it reads it:
// times count from the first line's, and may not go back.
func ReplayMooncake(r io.Reader) iter.Seq2[Request, error] {
	origin := time.Duration(-1) // until the first line is read
	var latest time.Duration
	return readLines(r, maxLine, func(line []byte) (Request, error) {
		request, err := parseMooncake(line)
		if err != nil {
			return Request{}, err
		}
		if request.At < latest {
			return Request{}, errors.New("timestamp: earlier than the line before; sort the trace by time")
		}
		latest = request.At
		if origin < 0 {
			origin = request.At
		}
		request.At -= origin
		return request, nil
	})
}

func parseMooncake(line []byte) (Request, error) {
	// Numbers are read as floats because data-frame libraries write 500 as 500.0.
	var record struct {
		Timestamp *float64 `json:"timestamp"`
		Input     *float64 `json:"input_length"`
		Output    *float64 `json:"output_length"`
		Blocks    []uint64 `json:"hash_ids"`
	}
	if err := unmarshal(line, &record); err != nil {
		return Request{}, err
	}
	switch {
	case record.Timestamp == nil || *record.Timestamp < 0 || *record.Timestamp > maxMillis:
		return Request{}, errors.New("timestamp: want milliseconds from the start of the trace")
	case !isLength(record.Input):
		return Request{}, badLength("input_length")
	case !isLength(record.Output):
		return Request{}, badLength("output_length")
	}
	r := Request{
		At:    time.Duration(*record.Timestamp * float64(time.Millisecond)),
		Input: int(*record.Input), Output: int(*record.Output), Blocks: record.Blocks,
	}
	// A trace cut into blocks of another size would otherwise silently give wrong hit rates.
	if n := len(r.Blocks); n < r.Input/BlockSize || n > r.Input/BlockSize+1 {
		return Request{}, fmt.Errorf("hash_ids: %d ids for %d tokens: want one for each %d", n, r.Input, BlockSize)
	}
	return r, nil
}

func isLength(n *float64) bool {
	return n != nil && *n >= 0 && *n <= maxTokens && *n == math.Trunc(*n)
}

func badLength(field string) error {
	return fmt.Errorf("%s: want a whole number from 0 to %d", field, maxTokens)
}
