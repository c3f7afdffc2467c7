package traffic

import (
	"math"
	"slices"

	"github.com/warmgate/warmgate/probes/result"
)

// spreadOf sorts the values and summarizes them. It returns nil if there are none.
func spreadOf(values []float32) *result.Spread {
	slices.Sort(values)
	var sum float64
	for _, value := range values {
		sum += float64(value)
	}
	return summarize(len(values), sum, func(rank int) float32 { return values[rank-1] })
}

func summarize(n int, sum float64, ranked func(rank int) float32) *result.Spread {
	if n == 0 {
		return nil
	}
	toMicroseconds := func(ms float64) float64 { return math.Round(ms*1000) / 1000 }
	at := func(percent int) float64 { return toMicroseconds(float64(ranked(rank(n, percent)))) }
	return &result.Spread{Count: n, Mean: toMicroseconds(sum / float64(n)), P50: at(50), P90: at(90), P99: at(99), Max: at(100)}
}

// rank is the nearest rank of a percentile, counted from 1. A percentile is thus a value that was seen, never one
// between two.
func rank(n, percent int) int { return (n*percent + 99) / 100 }

// A bucket is a float32 without its last 16 bits, so it is under 1% wide. The first bucket holds a microsecond, and the
// last 37 hours.
const (
	droppedBits = 16
	firstBucket = (127 - 10) << 7
	lastBucket  = (127 + 27) << 7
)

// histogram holds any number of milliseconds in 37 KiB.
type histogram struct {
	counts  [lastBucket - firstBucket + 1]int
	n       int
	sum     float64
	largest float32
}

func (h *histogram) add(ms float32) {
	ms = max(ms, 0)
	h.counts[min(max(math.Float32bits(ms)>>droppedBits, firstBucket), lastBucket)-firstBucket]++
	h.n++
	h.sum += float64(ms)
	h.largest = max(h.largest, ms)
}

func (h *histogram) spread() *result.Spread {
	return summarize(h.n, h.sum, func(rank int) float32 {
		if rank == h.n {
			return h.largest
		}
		bucket := 0
		for ; rank > h.counts[bucket]; bucket++ {
			rank -= h.counts[bucket]
		}
		middle := uint32(firstBucket+bucket)<<droppedBits | 1<<(droppedBits-1)
		return min(math.Float32frombits(middle), h.largest)
	})
}
