package maxcontext

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/warmgate/warmgate/probes/internal/launch"
)

const (
	// stallPieces is how many pieces one stream gets, while another gets none, before that other counts as pre-empted.
	stallPieces = 16
	// endPieces is how many of a stream's last pieces are ignored, since the engine may already have finished it and
	// freed its cache.
	endPieces = 4
	// A user counts as queued after waiting both queuePrefills times the longest prefill, and minQueueWait.
	queuePrefills = 3
	minQueueWait  = 500 * time.Millisecond
)

// overlap judges whether streams generated at once, and tells how much each then held on average, in whole blocks.
//
// A cache only grows until some stream ends, so a pre-empted stream stays silent until then. Every stream that has
// begun is therefore in the cache up to the last moment after which each of them still produced a piece.
func overlap(streams []request, blockSize int) (held int, cause launch.Cause, detail string) {
	firstEnd := int64(math.MaxInt64)
	for _, s := range streams {
		if len(s.Arrivals) == 0 {
			return 0, badAnswer, "an answer was not streamed"
		}
		firstEnd = min(firstEnd, s.Arrivals[max(len(s.Arrivals)-1-endPieces, 0)])
	}
	starts, moment := []int64{0}, firstEnd
	for _, s := range streams {
		if n := s.piecesBy(firstEnd); n > 0 {
			starts = append(starts, s.Arrivals[0])
			moment = min(moment, s.Arrivals[n-1])
		}
	}
	slices.Sort(starts)
	begun := len(starts) - 1
	allAtOnce := begun == len(streams) && starts[begun] <= moment && !slices.ContainsFunc(streams, request.whole)
	if allAtOnce {
		held = heldAt(moment, streams, max(blockSize, 1))
	}
	lead := 0
	for _, s := range streams {
		lead = max(lead, s.piecesBy(firstEnd)-s.piecesBy(moment))
	}
	if lead >= stallPieces {
		return held, preempted, fmt.Sprintf("one stream stalled while another got %d more pieces", lead)
	}
	if allAtOnce {
		return held, "", ""
	}
	detail = fmt.Sprintf("%d of %d users were generating when the first ended", begun, len(streams))
	var prefill int64
	for i := range begun {
		prefill = max(prefill, starts[i+1]-starts[i])
	}
	if firstEnd-starts[begun] > max(queuePrefills*prefill, minQueueWait.Microseconds()) {
		return 0, inTurn, detail
	}
	return 0, tooBrief, detail
}

func heldAt(moment int64, streams []request, block int) int {
	blocks := 0
	for _, s := range streams {
		// A piece may have several tokens. The newest token is not in the cache yet.
		tokens := s.Usage.Prompt + s.Usage.Completion*s.piecesBy(moment)/len(s.Arrivals) - 1
		blocks += (tokens + block - 1) / block
	}
	return blocks / len(streams) * block
}

func (r request) piecesBy(moment int64) int {
	n, _ := slices.BinarySearch(r.Arrivals, moment+1)
	return n
}

// whole reports whether the answer came all at once, which shows nothing of when it was made.
func (r request) whole() bool { return r.Arrivals[0] == r.Arrivals[len(r.Arrivals)-1] }
