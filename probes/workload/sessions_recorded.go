package workload

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// recordedBlock is the number of tokens that an id stands for in kv-cache-tester's recordings.
const recordedBlock = 64

// recordedRequest is an entry of a session as kv-cache-tester records it: a request, or a sub-agent with requests of its
// own. Its times are in seconds.
type recordedRequest struct {
	Type     string            `json:"type"`
	At       float64           `json:"t"`
	Took     float64           `json:"api_time"`
	Think    *float64          `json:"think_time"`
	Input    *float64          `json:"in"`
	Output   *float64          `json:"out"`
	Blocks   []uint64          `json:"hash_ids"`
	Requests []recordedRequest `json:"requests"`
}

// recording turns the requests of one session into turns.
type recording struct {
	blockSize int
	turns     []Turn
	blocks    [][]uint64     // of each turn
	holder    map[uint64]int // a turn whose prompt has that block
	subagents int
}

func convertRequests(requests []recordedRequest, blockSize int) ([]Turn, error) {
	r := recording{blockSize: blockSize, holder: map[uint64]int{}}
	if _, err := r.addAgent(requests, 0); err != nil {
		return nil, err
	}
	if len(r.turns) == 0 {
		return nil, errors.New("requests: it has only sub-agents that sent nothing")
	}
	return r.turns, nil
}

// addAgent adds an agent's requests, and returns the seconds that they spanned. A sub-agent's own sub-agents count as it.
func (r *recording) addAgent(requests []recordedRequest, subagent int) (span float64, err error) {
	var last *recordedRequest
	var waited float64 // for the sub-agents since last
	for i, request := range requests {
		if request.Type == "subagent" {
			if subagent == 0 {
				r.subagents++
			}
			took, err := r.addAgent(request.Requests, r.subagents)
			if err != nil {
				return 0, fmt.Errorf("requests[%d].%w", i, err)
			}
			waited = max(waited, took)
			continue
		}
		// The recorded pause includes the wait for sub-agents, which a replay has anyway.
		if err := r.add(request, request.pauseAfter(last)-waited, subagent); err != nil {
			return 0, fmt.Errorf("requests[%d].%w", i, err)
		}
		last, waited = &requests[i], 0
		span = request.At + request.Took - requests[0].At
	}
	return span, nil
}

// pauseAfter works from the times of arrival where a recording has no think times.
func (r recordedRequest) pauseAfter(last *recordedRequest) float64 {
	switch {
	case last == nil:
		return 0
	case r.Think != nil:
		return *r.Think
	default:
		return r.At - last.At - last.Took
	}
}

func (r *recording) add(request recordedRequest, pause float64, subagent int) error {
	switch {
	case !isLength(request.Input):
		return badLength("in")
	case !isLength(request.Output):
		return badLength("out")
	}
	t := Turn{Input: int(*request.Input), Output: int(*request.Output), Parent: NoParent, Subagent: subagent}
	if pause > 0 {
		t.Think = time.Duration(min(pause*1000, maxMillis) * float64(time.Millisecond))
	}
	// A recording cut into blocks of another size would otherwise silently give wrong hit rates.
	if n := len(request.Blocks); n < t.Input/r.blockSize-1 || n > t.Input/r.blockSize+1 {
		return fmt.Errorf("hash_ids: %d ids for %d tokens: want one for each %d, the block_size", n, t.Input, r.blockSize)
	}
	parent, common := r.longestMatch(request.Blocks)
	if common > 0 {
		t.Parent, t.Common = parent, min(common*r.blockSize, t.Input, r.turns[parent].Input)
	}
	// The last common block is claimed too, so that of equal matches the latest is found.
	for _, id := range request.Blocks[max(common-1, 0):] {
		r.holder[id] = len(r.turns)
	}
	r.turns = append(r.turns, t)
	r.blocks = append(r.blocks, request.Blocks)
	return nil
}

// longestMatch searches from the end, since an id stands for its block and all before it.
func (r *recording) longestMatch(blocks []uint64) (turn, common int) {
	for _, id := range slices.Backward(blocks) {
		if turn, known := r.holder[id]; known {
			other := r.blocks[turn]
			for common < min(len(blocks), len(other)) && blocks[common] == other[common] {
				common++
			}
			return turn, common
		}
	}
	return NoParent, 0
}
