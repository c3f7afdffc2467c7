package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/warmgate/warmgate/probes/workload"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// request is a line of a trace, ready for any number of replays.
type request struct {
	at            time.Duration
	input, output int
	// The index sees each whole block of the prompt as one token.
	tokens []uint32
	keys   []kvcache.Key
}

// cachedTokens is what a hit on that many blocks saves. An engine always computes the last token.
func (r *request) cachedTokens(blocks int) int {
	return kvcache.CachedTokens(blocks, workload.BlockSize, r.input)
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
	tokenOf := map[uint64]uint32{}
	for i, line := range lines {
		tokens := make([]uint32, line.Input/workload.BlockSize)
		for j := range tokens {
			id := line.Blocks[j]
			if _, ok := tokenOf[id]; !ok {
				tokenOf[id] = uint32(len(tokenOf))
			}
			tokens[j] = tokenOf[id]
		}
		trace[i] = request{
			at: line.At - lines[0].At, input: line.Input, output: line.Output,
			tokens: tokens, keys: kvcache.Keys(nil, kvcache.Root("", ""), tokens, 1),
		}
	}
	return trace
}
