package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/warmgate/warmgate/probes/workload"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// request is a line of a trace, ready for any number of replays.
type request struct {
	at            time.Duration
	input, output int
	blocks        []uint64 // a number for each whole block of the prompt, which stands for all before it too
}

// cachedTokens is what a hit on that many blocks saves. An engine always computes the last token.
func (r *request) cachedTokens(blocks int) int {
	return kvcache.CachedTokens(blocks, workload.BlockSize, r.input)
}

// tokensOf returns that many tokens, in buffer if they fit. Each block is its number followed by zeros.
func tokensOf(buffer []uint32, blocks []uint64, length int) []uint32 {
	tokens := slices.Grow(buffer[:0], length)[:length]
	clear(tokens)
	for i, number := range blocks {
		tokens[i*workload.BlockSize] = uint32(number)
	}
	return tokens
}

// bytesPerBlock is a little under four bytes a token, as in source code, so that prefix routing's estimates are off as they are in service.
const bytesPerBlock = 1792

var filler = bytes.Repeat([]byte("x"), bytesPerBlock)

// bodyOf returns a completion request with the prompt as text, in the memory of an earlier body.
func bodyOf(body []byte, r *request) []byte {
	body = append(body[:0], `{"prompt":"`...)
	for _, number := range r.blocks {
		start := len(body)
		body = strconv.AppendUint(body, number, 10)
		body = append(body, filler[len(body)-start:]...)
	}
	body = append(body, filler[:r.input%workload.BlockSize*bytesPerBlock/workload.BlockSize]...)
	return append(body, `"}`...)
}

func readTrace(path string) ([]request, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	var lines []workload.Request
	for line, err := range workload.ReadMooncake(file) {
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return nil, fmt.Errorf("%s: no requests", path)
	}
	return newTrace(lines), nil
}

// newTrace puts the lines in order of arrival, with the first at time zero.
func newTrace(lines []workload.Request) []request {
	slices.SortStableFunc(lines, func(a, b workload.Request) int { return cmp.Compare(a.At, b.At) })
	trace := make([]request, len(lines))
	numberOf := map[uint64]uint64{}
	for i, line := range lines {
		blocks := make([]uint64, line.Input/workload.BlockSize)
		for j := range blocks {
			id := line.Blocks[j]
			if _, ok := numberOf[id]; !ok {
				numberOf[id] = uint64(len(numberOf))
			}
			blocks[j] = numberOf[id]
		}
		trace[i] = request{at: line.At - lines[0].At, input: line.Input, output: line.Output, blocks: blocks}
	}
	return trace
}
